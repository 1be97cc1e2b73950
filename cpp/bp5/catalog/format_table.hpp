#pragma once

#include <map>
#include <memory>

#include "bp5/format/record_layout.hpp"
#include "bp5/storage/directory.hpp"

namespace bp5 {

/// mmd.0. A description is read when a record first needs it. For one thread at a time.
class FormatTable {
 public:
  struct Known {
    Description description;  ///< Dropped once `layout` stands for it.
    std::optional<RecordLayout> layout;
  };

  /// Borrows `index`, which is the dataset's open md.idx.
  FormatTable(Directory directory, const ReadFile& index)
      : directory_(std::move(directory)), index_(&index) {}
  /// Borrows `file`, which stands for mmd.0 and may grow.
  explicit FormatTable(const ReadFile& file) : directory_{nullptr, file.path()}, file_(&file) {}

  /// Supplies the start of the file, as another rank read it.
  void preload(Bytes start) {
    is_preloaded_ = !start.empty();
    window_ = std::move(start);
  }
  bool is_preloaded() const { return is_preloaded_; }
  /// Its end may be of a step that was never committed.
  void drop_window() { window_ = {}; }
  const ReadFile& file();

  /// With `verified`, the description must hash to its ID, as bp5's do. `user` is for messages.
  std::shared_ptr<const Known> find(const FormatId& id, bool verified, const Region& user);
  const Description& description_of(const Known& known, const Region& user) const;

  /// The IDs of the complete entries that end within the first `length` bytes, in order.
  std::vector<FormatId> ids_within(u64 length);
  /// Whether the description hashes to its ID, as a sound one of bp5's does.
  bool matches_id(const FormatId& id);
  /// Where the last complete entry ends.
  u64 complete_length();

 private:
  struct Slot {
    u64 position = 0;
    u64 size = 0;
    bool verified = false;
    std::shared_ptr<const Known> known;
  };

  /// Lists entries until it meets `wanted`, or the end.
  void scan(const FormatId* wanted);
  bool is_in_window(u64 position, u64 size) const;
  Bytes read(u64 position, u64 size);
  void decode(const FormatId& id, Slot& slot, bool verified);

  Directory directory_;
  const ReadFile* index_ = nullptr;
  std::unique_ptr<ReadFile> opened_;
  const ReadFile* file_ = nullptr;
  Bytes window_;  ///< Of the file, from `window_start_` on.
  u64 window_start_ = 0;
  bool is_preloaded_ = false;
  std::map<FormatId, Slot> slots_;
  u64 scanned_ = 0;
  u64 decoded_bytes_ = 0;
};

}  // namespace bp5
