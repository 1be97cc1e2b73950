#pragma once

#include <array>

#include "bp5/base/region.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// A range of a file, of which only the parts in use are read. Once piecemeal reading has cost as
/// much as reading everything would, it reads everything. For one thread at a time.
class FileWindow final : public ByteSource {
 public:
  /// Borrows `file`. Requires that the range lies within it. `fetched` is empty, or all its bytes.
  FileWindow(const ReadFile& file, u64 position, u64 size, const StorageTraits& traits = {},
             ByteSpan fetched = {});

  /// Borrows this window.
  Region region() const;
  /// Reads everything now, which makes the regions taken afterwards faster.
  void load() const;
  bool is_loaded() const { return !whole_.empty(); }
  /// Grows whenever the file is read.
  u64 reads() const { return reads_; }

  void fetch(u64 position, MutableBytes out) const override;

 private:
  static constexpr std::size_t kPaneSize = 1024;
  struct Pane {
    u64 position = 0;
    u64 size = 0;
    std::array<std::byte, kPaneSize> bytes;
  };

  const ReadFile* file_;
  u64 position_;
  u64 size_;
  u64 bytes_worth_one_read_;
  mutable std::array<Pane, 4> panes_;
  mutable u64 reads_ = 0;
  mutable Scratch memory_;
  mutable ByteSpan whole_;
};

}  // namespace bp5
