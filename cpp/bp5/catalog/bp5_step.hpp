#pragma once

#include <map>

#include "bp5/catalog/catalog.hpp"
#include "bp5/catalog/format_table.hpp"
#include "bp5/format/record.hpp"
#include "bp5/format/step_block.hpp"
#include "bp5/storage/file_window.hpp"

namespace bp5 {

/// One step's metadata, decoded as far as it is asked for. For one thread at a time.
class Bp5Step {
 public:
  /// Borrows `formats` and `steps_file` (md.0), which is known to hold the step's block.
  Bp5Step(const StepContext& context, const ReadFile& steps_file, FormatTable& formats,
          const StorageTraits& traits, ByteSpan fetched);
  Bp5Step(const Bp5Step&) = delete;
  Bp5Step& operator=(const Bp5Step&) = delete;

  const std::optional<Trailer>& trailer() const { return block_.trailer; }

  /// For a step of a stream, which has no trailer to say who wrote it.
  void take_as_bp5s() { is_bp5s_ = true; }
  /// The bytes of a writer's data.
  u64 stream_size(std::size_t writer) { return writer_at(writer).record.stream_size(); }

  /// Of the trailer, if there is one.
  std::optional<Fingerprint> fingerprint() const;

  // Metadata are read piecemeal, so a restart can come between two reads.
  /// Whether it has read from the file since `confirm`.
  bool is_unconfirmed() const { return window_.reads() != confirmed_reads_; }
  void confirm() { confirmed_reads_ = window_.reads(); }
  /// Whether it holds the whole block, from one read that ended in the trailer that was verified.
  bool is_held_whole() const;

  /// Equal for two steps only if they hold the same variables.
  Bytes signature();
  std::vector<std::string> names();
  std::optional<StoredArray> find(std::string_view name);
  std::vector<Attribute> attributes();

 private:
  struct Writer {
    std::shared_ptr<const FormatTable::Known> format;
    Record record;
  };

  void load_verified();
  std::size_t writer_count() const { return block_.records.size(); }
  /// Decodes no later one, since a scalar is found in the first. The reference stays valid.
  const Writer& writer_at(std::size_t number);
  // These decode into `entry`, whose memory serves one writer after the other.
  void add_value(std::size_t writer, std::size_t field, Entry& entry, StoredArray& array);
  void add_blocks(std::size_t writer, std::size_t field, Entry& entry, StoredArray& array);
  void arrange(StoredArray& array) const;
  /// Empty if there is none.
  std::string_view marker_text(std::string_view prefix, const Variable& variable);

  u64 number_;
  bool column_major_;
  std::vector<u64> subfiles_;
  StepRecord record_;
  FormatTable* formats_;
  FileWindow window_;
  StepBlock block_;
  bool is_bp5s_ = block_.trailer.has_value();
  u64 confirmed_reads_ = 0;
  std::vector<Writer> writers_;
  std::optional<std::map<std::string, std::string>> markers_;
};

}  // namespace bp5
