// The format of a variable record: which variables it has room for, and where.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>

#include "bp5/format/variable.hpp"

namespace bp5 {

struct RecordField {
  Variable variable;
  u32 offset = 0;
};

/// The format of records with these variables. Sets their offsets.
Description describe_record(std::span<RecordField> fields);

class RecordLayout {
 public:
  /// `origin` is where the description was read, for messages.
  RecordLayout(const Description& description, const Region& origin);
  RecordLayout(const RecordLayout&) = delete;  // `numbers_` points into `fields_`.
  RecordLayout& operator=(const RecordLayout&) = delete;

  /// In the order of the presence bitmap.
  const std::vector<RecordField>& fields() const { return fields_; }
  std::optional<std::size_t> find(std::string_view name) const;
  u64 body_offset() const { return body_offset_; }

 private:
  std::vector<RecordField> fields_;
  std::unordered_map<std::string_view, std::size_t> numbers_;
  u64 body_offset_;
};

bool describes_variables(const Description& description);

/// The members of a struct variable whose items have `item_size` bytes.
std::vector<Member> decode_members(const Description& description, u64 item_size,
                                   const Region& origin);

}  // namespace bp5
