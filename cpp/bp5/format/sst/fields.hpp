// The fields of a message by their names, wherever its description puts them.
#pragma once

#include <optional>

#include "bp5/format/description.hpp"

namespace bp5::sst {

/// Null if there is none.
template <class Item>
const Item* named(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

/// The body of a record from a peer, whose description is the peer's too.
struct Received {
  const Description* description = nullptr;
  Region body;
  /// Pointers that share a target could make a small record decode to a huge one, or for ever.
  u64 allowance = 0;

  void spend(u64 size) {
    if (size > allowance) body.reject(0, "the parts of a message overlap");
    allowance -= size;
  }
};

/// One structure within a record, which it borrows.
class FieldReader {
 public:
  FieldReader(Received& record, std::string_view structure, u64 offset)
      : record_(&record),
        structure_(named(record.description->structures, structure)),
        offset_(offset) {
    if (structure_ == nullptr) record.body.reject(0, "a message lacks the structure ", structure);
    record.body.part(offset, structure_->size, structure);
    record.spend(std::max<u64>(structure_->size, 8));
  }

  bool has(std::string_view name) const { return named(structure_->fields, name) != nullptr; }

  u64 number(std::string_view name) const {
    const FieldDescription& found = field(name);
    const u64 at = offset_ + found.offset;
    return found.size == 4 ? record_->body.get<u32>(at, name) : record_->body.get<u64>(at, name);
  }

  u32 ticket(std::string_view name) const { return static_cast<u32>(number(name)); }

  u64 pointer(std::string_view name) const {
    return record_->body.get<u64>(offset_ + field(name).offset, name);
  }

  std::string text(std::string_view name) const {
    std::string found = follow_text(record_->body, offset_ + field(name).offset, name);
    record_->spend(found.size());
    return found;
  }

  Bytes bytes(std::string_view name, std::string_view length) const {
    const Region found = items(name, number(length), 1);
    record_->spend(found.size());
    return found.as<Bytes>();
  }

  /// Of the type `*structure`.
  std::optional<FieldReader> target(std::string_view name, std::string_view structure) const {
    if (pointer(name) == 0) return std::nullopt;
    return FieldReader(*record_, structure, pointer(name));
  }

  /// Of the type `structure[count]`.
  FieldReader item(std::string_view name, std::string_view structure, u64 index) const {
    items(name, index + 1, field(name).size);
    return {*record_, structure, pointer(name) + index * field(name).size};
  }

  /// Of the type `(*structure)[count]`.
  FieldReader item_target(std::string_view name, std::string_view structure, u64 index) const {
    return {*record_, structure, items(name, index + 1, 8).get<u64>(8 * index, name)};
  }

 private:
  const FieldDescription& field(std::string_view name) const {
    const FieldDescription* const found = named(structure_->fields, name);
    if (found == nullptr) record_->body.reject(offset_, "a message lacks the field ", name);
    return *found;
  }

  Region items(std::string_view name, u64 count, u64 size) const {
    return follow(record_->body, offset_ + field(name).offset, count, size, name);
  }

  Received* record_;
  const Structure* structure_;
  u64 offset_;
};

/// The reverse, for our own descriptions. Targets must be made depth first, in the fields' order.
class FieldWriter {
 public:
  /// Borrows both.
  FieldWriter(RecordBuilder& record, const Description& description)
      : record_(&record), description_(&description), structure_(description.structures.data()) {}

  const FieldWriter& number(std::string_view name, u64 value) const {
    record_->set_bytes(place(name), std::as_bytes(std::span(&value, 1)).first(field(name).size));
    return *this;
  }

  const FieldWriter& bytes(std::string_view name, ByteSpan value) const {
    record_->point_to_array(place(name), value);
    return *this;
  }

  const FieldWriter& text(std::string_view name, const std::string& value) const {
    return bytes(name, bytes_of({value.c_str(), value.size() + 1}));
  }

  /// Points the field to `count` items of `size` bytes, and returns where they start.
  u64 array(std::string_view name, u64 count, u64 size) const {
    return record_->point_to_zeros(place(name), count * size);
  }

  u64 place(std::string_view name) const { return offset_ + field(name).offset; }

  /// The structure that lies at `offset`.
  FieldWriter at(u64 offset, std::string_view structure) const {
    FieldWriter other = *this;
    other.structure_ = named(description_->structures, structure);
    other.offset_ = offset;
    return other;
  }

  /// A new structure, for the pointer that lies at `pointer`.
  FieldWriter target(u64 pointer, std::string_view structure) const {
    const u64 size = named(description_->structures, structure)->size;
    return at(record_->point_to_zeros(pointer, size), structure);
  }

 private:
  const FieldDescription& field(std::string_view name) const {
    return *named(structure_->fields, name);
  }

  RecordBuilder* record_;
  const Description* description_;
  const Structure* structure_;
  u64 offset_ = 0;
};

}  // namespace bp5::sst
