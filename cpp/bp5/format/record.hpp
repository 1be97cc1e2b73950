// A variable record: what one writer stored in one step.
#pragma once

#include <map>

#include "bp5/format/record_layout.hpp"

namespace bp5 {

/// A variable and its entry, both borrowed.
struct RecordItem {
  u64 serial = 0;  ///< Stands for `variable` in one encoder: never reused for another.
  const Variable* variable = nullptr;
  const Entry* entry = nullptr;  ///< Null leaves the field zeroed.
  bool is_present = true;
};

/// Gives the same variables the same order, and so the same format, however they were put.
inline void sort_items(std::span<RecordItem> items) {
  if (!std::ranges::is_sorted(items, {}, &RecordItem::serial))
    std::ranges::sort(items, {}, &RecordItem::serial);
}

/// Encodes records, building each format once.
class RecordEncoder {
 public:
  /// If the record's format has not been handed out before, it is added to `new_formats`.
  Bytes encode(std::span<const RecordItem> items, u64 stream_size,
               std::vector<Format>& new_formats);

  /// Hands every format out again, after some may have been lost.
  void forget() { plans_.clear(); }

 private:
  struct Plan {
    FormatId id{};
    u32 fixed_size = 0;
    std::vector<u32> offsets;
  };
  std::map<std::vector<u64>, Plan> plans_;
};

/// Decodes single fields of a record. Borrows the layout and the bytes.
class Record {
 public:
  static FormatId format_of(const Region& bytes) { return bytes.get<FormatId>(0, "format ID"); }

  Record(const RecordLayout& layout, const Region& bytes);

  const RecordLayout& layout() const { return *layout_; }
  const Region& bitmap() const { return bitmap_; }
  u64 stream_size() const { return body_.get<u64>(16, "DataBlockSize"); }

  bool has(std::size_t field) const {
    return field / 8 < bitmap_.size() &&
           ((bitmap_.get<u8>(field / 8, "BitField") >> (field % 8)) & 1) != 0;
  }

  /// Sets the value, or the dimensions and shape, of `entry`.
  void read_head(std::size_t field, Entry& entry) const;
  /// Adds the blocks of an array to `entry`. Requires that `entry.ndim` is the field's.
  void append_blocks(std::size_t field, Entry& entry) const;
  /// Whether an array has a single block, and that has the extents `count`.
  bool is_one_block_of(std::size_t field, ExtentSpan count) const;

  template <class... Parts>
  [[noreturn]] void reject(std::size_t field, const Parts&... cause) const {
    const RecordField& at = layout_->fields()[field];
    body_.reject(at.offset, "variable '", at.variable.name, "' ", cause...);
  }

 private:
  const RecordLayout* layout_;
  Region body_;
  Region bitmap_;
};

}  // namespace bp5
