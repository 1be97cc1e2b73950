// The self-describing layer of BP5 (FFS): formats in mmd.0, and the envelope of a record.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "bp5/base/dtype.hpp"
#include "bp5/base/region.hpp"

namespace bp5 {

struct FieldDescription {
  std::string name;
  std::string type;
  u32 size = 0;
  u32 offset = 0;
  bool operator==(const FieldDescription&) const = default;
};

struct Structure {
  std::string name;
  u32 size = 0;
  std::vector<FieldDescription> fields;
  bool operator==(const Structure&) const = default;
};

struct Description {
  /// The record itself, then the types of its fields.
  std::vector<Structure> structures;
  /// 1 in the layout of ADIOS2 2.8.
  u8 version = 2;

  /// Where the body of a record in this format begins.
  u64 body_offset() const;
};

Bytes encode_description(const Description& description);
Description decode_description(const Region& bytes);

using FormatId = std::array<std::byte, 12>;

/// An entry of mmd.0.
struct Format {
  FormatId id{};
  Bytes description;
};

/// The ID that bp5 gives a description: its length and hash.
FormatId format_id(ByteSpan description);
Format make_format(const Description& description);

inline constexpr u64 kFormatHeadSize = 28;
void encode_format(const Format& format, Bytes& out);

struct FormatHead {
  FormatId id{};
  u64 description_size = 0;
};
FormatHead decode_format_head(const Region& head);

/// The type of a field that holds one value, and the reverse.
std::string value_field_type(DType type);
DType value_dtype(std::string_view field_type, u32 size, const Region& origin);

/// Builds a record: a zeroed fixed part, then the targets of its pointers. Offsets count from the
/// start of the body.
class RecordBuilder {
 public:
  RecordBuilder(const FormatId& id, u64 fixed_size);

  void set(u64 offset, u64 value) { store(&bytes_[kBodyOffset + offset], value); }
  void set_bytes(u64 offset, ByteSpan value) { copy_bytes(value, &bytes_[kBodyOffset + offset]); }
  /// Appends a zeroed array, points the field at `offset` to it, and returns where it starts.
  u64 point_to_zeros(u64 offset, u64 size) {
    if (size == 0) return 0;
    const u64 start = grow(size, 8);
    set(offset, start);
    return start;
  }
  void point_to_array(u64 offset, ByteSpan target) {
    set_bytes(point_to_zeros(offset, target.size()), target);
  }
  void point_to_text(u64 offset, std::string_view text);
  Bytes finish() &&;

  static constexpr u64 kBodyOffset = 24;

 private:
  u64 grow(u64 size, u64 alignment) {
    const u64 start = (used_ + alignment - 1) & ~(alignment - 1);
    used_ = start + size;
    if (kBodyOffset + used_ > bytes_.size()) bytes_.resize(kBodyOffset + used_ + used_ / 4);
    return start;
  }

  Bytes bytes_;
  u64 used_;
};

/// The `count` items to which the field at `offset` of a record's body points.
[[gnu::always_inline]] inline Region follow(const Region& body, u64 offset, u64 count,
                                            u64 item_size, std::string_view field) {
  if (count == 0) return {};
  const auto pointer = body.get<u64>(offset, field);
  if (pointer == 0) body.reject(offset, field, " is missing");
  return body.items(pointer, count, item_size, field);
}

inline std::string follow_text(const Region& body, u64 offset, std::string_view field) {
  const auto pointer = body.get<u64>(offset, field);
  return pointer == 0 ? std::string() : body.text(pointer, field);
}

}  // namespace bp5
