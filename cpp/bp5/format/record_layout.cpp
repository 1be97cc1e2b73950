#include "bp5/format/record_layout.hpp"

#include <algorithm>

#include "bp5/format/field_name.hpp"

namespace bp5 {
namespace {

constexpr std::size_t kLeadingFields = 3;
constexpr std::string_view kKindLetters = "glGJL";  // In the order of `Kind`.

void add_field(Structure& structure, std::string name, std::string type, u32 size, u32 room) {
  const auto offset = static_cast<u32>(round_up(structure.size, room <= 16 ? room : 8));
  structure.fields.push_back({std::move(name), std::move(type), size, offset});
  structure.size = offset + room;
}

Structure array_structure(const Variable& variable) {
  Structure array{variable.framed ? "MetaArrayOp" : "MetaArray"};
  for (const char* name : {"Dims", "BlockCount", "DBCount"})
    add_field(array, name, "integer", 8, 8);
  add_field(array, "Shape", "integer[Dims]", 8, 8);
  add_field(array, "Count", "integer[DBCount]", 8, 8);
  add_field(array, "Offset", "integer[DBCount]", 8, 8);
  add_field(array, "DataBlockLocation", "integer[BlockCount]", 8, 8);
  if (variable.framed) add_field(array, "DataBlockSize", "integer[BlockCount]", 8, 8);
  if (variable.has_minmax) {
    array.name += "MM" + std::to_string(variable.item_size);
    add_field(array, "MinMax", "char[" + std::to_string(2 * variable.item_size) + "][BlockCount]",
              1, 8);
  }
  return array;
}

Structure complex_structure(const Variable& variable) {
  Structure complex{value_field_type(variable.dtype)};
  const u32 half = variable.item_size / 2;
  for (const char* name : {"real", "imag"}) add_field(complex, name, "float", half, half);
  return complex;
}

Kind parse_kind(NameParser& name) {
  name.expect("BP");
  const std::size_t letter = kKindLetters.find(name.take(1));
  if (letter == std::string_view::npos) name.reject();
  return static_cast<Kind>(letter);
}

void parse_array_element(NameParser& name, Variable& variable) {
  std::tie(variable.item_size, variable.dtype) = name.element();
  if (variable.dtype == DType::string) name.reject();
}

FormatId parse_format_id(NameParser& name) {
  FormatId id{};
  for (std::byte& byte : id) {
    const std::string_view digits = name.take(2);
    u8 value = 0;
    if (std::from_chars(digits.begin(), digits.end(), value, 16).ptr != digits.end()) name.reject();
    byte = std::byte{value};
  }
  return id;
}

Variable parse_field(const FieldDescription& field, const Region& origin) {
  NameParser name(field.name, origin);
  Variable variable{.kind = parse_kind(name)};
  if (is_value(variable.kind)) {
    variable.dtype = value_dtype(field.type, field.size, origin);
    variable.item_size = static_cast<u32>(size_of(variable.dtype));
    name.expect("_");
  } else {
    if (name.accept("-")) {  // A derived array: skip its expression. Its blocks have no location.
      const u32 length = name.number();
      name.expect("-");
      name.take(length);
      name.expect("-");
    } else {
      name.expect("_");
    }
    parse_array_element(name, variable);
    name.expect("_");
    if (variable.dtype == DType::structure) {
      variable.struct_format = parse_format_id(name);
      name.expect("_");
    }
    NameParser type(field.type, origin);
    type.expect("MetaArray");
    variable.framed = type.accept("Op");
    variable.has_minmax = type.accept("MM");
  }
  variable.name = name.rest();
  return variable;
}

/// ADIOS2 2.8 spells an array's structure out as a run of fields, of which the fifth names it.
Variable parse_run_name(const FieldDescription& field, const Region& origin) {
  NameParser name(field.name, origin);
  Variable variable{.kind = parse_kind(name)};
  if (is_value(variable.kind)) name.reject();
  name.expect("_");
  parse_array_element(name, variable);
  if (!name.rest().starts_with("+MM") && name.accept("+")) {
    name.take(std::size_t{name.number()} + 1);  // "O" and the operator, which frames name too.
    variable.framed = true;
  }
  variable.has_minmax = name.accept("+MM");
  name.expect("_");
  variable.name = name.rest();
  if (variable.name.ends_with("_Count")) variable.name.resize(variable.name.size() - 6);
  return variable;
}

}  // namespace

Description describe_record(std::span<RecordField> fields) {
  Structure record{"MetaData"};
  add_field(record, "BitFieldCount", "integer", 8, 8);
  add_field(record, "BitField", "integer[BitFieldCount]", 8, 8);
  add_field(record, "DataBlockSize", "integer", 8, 8);
  Description description{{Structure()}};
  const auto use = [&](const Structure& type) {
    if (std::ranges::count(description.structures, type.name, &Structure::name) == 0) {
      description.structures.push_back(type);
    }
  };
  for (auto& [variable, offset] : fields) {
    std::string name =
        std::string("BP") + kKindLetters[static_cast<std::size_t>(variable.kind)] + "_";
    if (is_value(variable.kind)) {
      if (is_complex(variable.dtype)) use(complex_structure(variable));
      const u32 size = variable.dtype == DType::string ? 8 : variable.item_size;
      add_field(record, name + variable.name, value_field_type(variable.dtype), size, size);
    } else {
      const Structure type = array_structure(variable);
      use(type);
      name += std::to_string(variable.item_size) + "_";
      name += std::to_string(static_cast<int>(variable.dtype)) + "_";
      add_field(record, name + variable.name, type.name, type.size, type.size);
    }
    offset = record.fields.back().offset;
  }
  record.size = static_cast<u32>(round_up(record.size, 8));
  description.structures[0] = std::move(record);
  return description;
}

bool describes_variables(const Description& description) {
  const Structure& record = description.structures[0];
  return record.fields.size() >= kLeadingFields && record.fields[0].name == "BitFieldCount";
}

RecordLayout::RecordLayout(const Description& description, const Region& origin)
    : body_offset_(description.body_offset()) {
  if (!describes_variables(description)) origin.reject(0, "this format holds no variables");
  const std::vector<FieldDescription>& described = description.structures[0].fields;
  fields_.reserve(described.size());
  for (std::size_t i = kLeadingFields; i < described.size();) {
    const FieldDescription& field = described[i];
    if (description.version == 2 || field.name.starts_with("BPg") ||
        field.name.starts_with("BPl")) {
      fields_.push_back({parse_field(field, origin), field.offset});
      ++i;
      continue;
    }
    if (i + 4 >= described.size())
      origin.reject(0, "the fields of '", field.name, "' are incomplete");
    fields_.push_back({parse_run_name(described[i + 4], origin), field.offset});
    const Variable& variable = fields_.back().variable;
    i += std::size_t{7} + (variable.framed ? 1 : 0) + (variable.has_minmax ? 1 : 0);
  }
  numbers_.reserve(fields_.size());
  for (std::size_t i = 0; i < fields_.size(); ++i) numbers_.emplace(fields_[i].variable.name, i);
}

std::optional<std::size_t> RecordLayout::find(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Member> decode_members(const Description& description, u64 item_size,
                                   const Region& origin) {
  std::vector<Member> members;
  for (const FieldDescription& field : description.structures[0].fields) {
    NameParser type(field.type, origin);
    const std::string_view element = type.take(std::min(field.type.find('['), field.type.size()));
    const Member member{field.name, value_dtype(element, field.size, origin), field.offset,
                        type.accept("[") ? type.number() : 0};
    if (member.dtype == DType::string) origin.refuse("the string member '", field.name, "'");
    if (field.offset + std::max<u64>(member.length, 1) * field.size > item_size) {
      origin.reject(0, "the member '", field.name, "' lies outside its struct");
    }
    if (field.name.empty() || std::ranges::count(members, field.name, &Member::name) > 0) {
      origin.reject(0, "the member '", field.name, "' has no name of its own");
    }
    members.push_back(member);
  }
  return members;
}

}  // namespace bp5
