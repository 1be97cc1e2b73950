#include "bp5/format/attributes.hpp"

#include "bp5/format/field_name.hpp"

namespace bp5 {
namespace {

constexpr u64 kAttributeSize = 24;
// The first character of a stored name tells the type.
constexpr int kSingleTag = 0x30;
constexpr int kArrayTag = 0x30 + 18;

void encode_list(RecordBuilder& record, u64 field, const std::vector<const Attribute*>& list) {
  record.set(field, list.size());
  u64 at = record.point_to_zeros(field + 8, list.size() * kAttributeSize);
  for (const Attribute* attribute : list) {
    const int tag =
        (attribute->is_array ? kArrayTag : kSingleTag) + static_cast<int>(attribute->dtype);
    record.point_to_text(at, static_cast<char>(tag) + attribute->name);
    if (attribute->dtype == DType::string) {
      record.set(at + 8, attribute->strings.size());
      const u64 pointers = record.point_to_zeros(at + 16, 8 * attribute->strings.size());
      for (std::size_t i = 0; i < attribute->strings.size(); ++i) {
        record.point_to_text(pointers + 8 * i, attribute->strings[i]);
      }
    } else {
      record.set(at + 8, attribute->numbers.size());
      record.point_to_array(at + 16, attribute->numbers);
    }
    at += kAttributeSize;
  }
}

/// Collects the attributes of one record.
class AttributeDecoder {
 public:
  explicit AttributeDecoder(const Region& body) : body_(body), allowance_(4 * body.size()) {}

  std::vector<Attribute> generic() && {
    list(0, false);
    list(16, true);
    return std::move(attributes_);
  }

  std::vector<Attribute> old_style(const std::vector<FieldDescription>& fields) && {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      NameParser name(fields[i].name, body_);
      if (name.accept("BPg_")) {
        const DType type = name.element().second;
        name.expect("_");
        Attribute& attribute = add(name.rest(), type, false);
        if (type == DType::string) {
          attribute.strings.push_back(text(fields[i].offset));
        } else {
          numbers(attribute, body_.part(fields[i].offset, size_of(type), attribute.name));
        }
        continue;
      }
      if (i + 1 == fields.size()) name.reject();
      const auto count = body_.get<u64>(fields[i].offset, "attribute length");
      const FieldDescription& field = fields[++i];
      NameParser array_name(field.name, body_);
      array_name.expect("BPG_");
      const DType type = value_dtype(field.type.substr(0, field.type.find('[')), field.size, body_);
      values(add(array_name.rest(), type, true), field.offset, count);
    }
    return std::move(attributes_);
  }

 private:
  void list(u64 field, bool of_strings) {
    const Region items = follow(body_, field + 8, body_.get<u64>(field, "attribute count"),
                                kAttributeSize, "attribute list");
    for (u64 offset = 0; offset < items.size(); offset += kAttributeSize) {
      const u64 at = items.position() - body_.position() + offset;
      const std::string name = text(at);
      const int tag = static_cast<u8>(name[0]);
      const int code = tag - (tag > kArrayTag ? kArrayTag : kSingleTag);
      const auto type = static_cast<DType>(code);
      if (!is_dtype_code(code) || (type == DType::string) != of_strings) {
        body_.reject(at, "attribute '", name, "' has no valid type");
      }
      Attribute& attribute = add(std::string_view(name).substr(1), type, tag > kArrayTag);
      const auto size = body_.get<u64>(at + 8, "attribute size");
      const u64 unit = of_strings ? 1 : size_of(type);
      if (size % unit != 0 || (!attribute.is_array && size != unit)) {
        body_.reject(at, "attribute '", attribute.name, "' has the impossible size ", size);
      }
      values(attribute, at + 16, size / unit);
    }
  }

  Attribute& add(std::string_view name, DType type, bool is_array) {
    if (type == DType::structure) body_.refuse("the struct attribute '", name, "'");
    return attributes_.emplace_back(Attribute{std::string(name), type, is_array});
  }

  void values(Attribute& attribute, u64 pointer, u64 count) {
    if (attribute.dtype != DType::string) {
      numbers(attribute, follow(body_, pointer, count, size_of(attribute.dtype), attribute.name));
      return;
    }
    const Region pointers = follow(body_, pointer, count, 8, attribute.name);
    for (u64 i = 0; i < count; ++i) {
      attribute.strings.push_back(text(pointers.position() - body_.position() + 8 * i));
    }
  }

  void numbers(Attribute& attribute, const Region& bytes) {
    spend(bytes.size());
    bytes.append_to(attribute.numbers);
  }

  std::string text(u64 pointer) {
    std::string result = follow_text(body_, pointer, "attribute text");
    spend(result.size() + 1);
    return result;
  }

  /// Pointers that share a target could make a small record decode to a huge one.
  void spend(u64 size) {
    if (size > allowance_) body_.reject(0, "attribute values overlap");
    allowance_ -= size;
  }

  Region body_;
  u64 allowance_;
  std::vector<Attribute> attributes_;
};

}  // namespace

const Description& attribute_description() {
  // Never destroyed, since threads may outlive `main`.
  static const auto& description = *new Description{{
      {"GenericAttributes",
       32,
       {{"PrimAttrCount", "integer", 8, 0},
        {"PrimAttrs", "PrimAttr[PrimAttrCount]", 24, 8},
        {"StrAttrCount", "integer", 8, 16},
        {"StrAttrs", "StrAttr[StrAttrCount]", 24, 24}}},
      {"PrimAttr",
       24,
       {{"name", "string", 8, 0},
        {"TotalElementSize", "integer", 8, 8},
        {"Values", "char[TotalElementSize]", 1, 16}}},
      {"StrAttr",
       24,
       {{"name", "string", 8, 0},
        {"ElementCount", "integer", 8, 8},
        {"Values", "string[ElementCount]", 8, 16}}},
  }};
  return description;
}

const Format& attribute_format() {
  static const auto& format = *new Format(make_format(attribute_description()));
  return format;
}

Bytes encode_attributes(std::span<const Attribute> attributes) {
  std::vector<const Attribute*> numbers;
  std::vector<const Attribute*> strings;
  for (const Attribute& attribute : attributes) {
    (attribute.dtype == DType::string ? strings : numbers).push_back(&attribute);
  }
  RecordBuilder record(attribute_format().id, attribute_description().structures[0].size);
  encode_list(record, 0, numbers);
  encode_list(record, 16, strings);
  return std::move(record).finish();
}

std::vector<Attribute> decode_attributes(const Description& description, const Region& record) {
  const Structure& root = description.structures[0];
  AttributeDecoder decoder(record.from(description.body_offset(), "attribute record"));
  if (root.name == "GenericAttributes") return std::move(decoder).generic();
  if (root.name == "Attributes") return std::move(decoder).old_style(root.fields);
  record.reject(0, "an attribute record has the format '", root.name, "'");
}

}  // namespace bp5
