#include "bp5/format/description.hpp"

#include <algorithm>

namespace bp5 {
namespace {

constexpr u32 kStructureHeadSize = 28;
constexpr u32 kFieldHeadSize = 16;
constexpr u32 kEmptyOptionsSize = 12;

// Lengths were 16 bits once, so their halves lie apart, and big-endian.
void store_split_length(std::byte* low, std::byte* high, u64 length) {
  store(low, __builtin_bswap16(static_cast<u16>(length)));
  store(high, __builtin_bswap16(static_cast<u16>(length >> 16U)));
}

u32 load_split_length(const Region& bytes, u64 low, u64 high) {
  return __builtin_bswap16(bytes.get<u16>(low, "length")) |
         u32{__builtin_bswap16(bytes.get<u16>(high, "length"))} << 16U;
}

Bytes encode_structure(const Structure& structure) {
  Bytes out(kStructureHeadSize + kFieldHeadSize * structure.fields.size());
  const auto add_text = [&](std::size_t pointer, const std::string& text) {
    store(&out[pointer], static_cast<u32>(out.size()));
    append(out, bytes_of(text));
    put<u8>(out, 0);
  };
  add_text(4, structure.name);
  std::size_t at = kStructureHeadSize;
  for (const FieldDescription& field : structure.fields) {
    add_text(at, field.name);
    add_text(at + 4, field.type);
    store(&out[at + 8], field.size);
    store(&out[at + 12], field.offset);
    at += kFieldHeadSize;
  }
  pad_to(out, 4);
  const std::size_t options = out.size();
  out.resize(options + kEmptyOptionsSize);

  store_split_length(out.data(), &out[24], out.size());
  store<u8>(&out[2], 2);  // Version.
  store(&out[8], static_cast<u32>(structure.fields.size()));
  store(&out[12], structure.size);
  store<u8>(&out[16], 8);  // Pointer size.
  store<u8>(&out[17], kStructureHeadSize);
  store<u16>(&out[18], 2);  // Little-endian IEEE.
  store(&out[20], static_cast<u16>(options));
  store<u8>(&out[23], structure.fields[0].size == 4 ? 4 : 8);  // Alignment.
  store(&out[26], static_cast<u16>(options >> 16U));
  return out;
}

Structure decode_structure(const Region& bytes) {
  const int pointer_size = bytes.get<u8>(16, "pointer size");
  if (pointer_size == 4) bytes.refuse<Fault::other_machine>("a dataset from a 32-bit machine");
  if (pointer_size != 8) bytes.refuse("a pointer size of ", pointer_size);
  Structure structure{bytes.text(bytes.get<u32>(4, "structure name"), "structure name"),
                      bytes.get<u32>(12, "structure size")};
  Cursor fields(bytes.items(kStructureHeadSize, bytes.get<u32>(8, "field count"), kFieldHeadSize,
                            "field list"));
  structure.fields.reserve(fields.remaining() / kFieldHeadSize);
  u64 text_size = 0;
  while (!fields.done()) {
    FieldDescription& field = structure.fields.emplace_back();
    field.name = bytes.text(fields.get<u32>("field name"), "field name");
    field.type = bytes.text(fields.get<u32>("field type"), "field type");
    field.size = fields.get<u32>("field size");
    field.offset = fields.get<u32>("field offset");
    text_size += field.name.size() + field.type.size();
    if (text_size > 4 * bytes.size()) fields.reject("field names overlap");
  }
  return structure;
}

}  // namespace

u64 Description::body_offset() const {
  const bool has_pointers = std::ranges::any_of(structures[0].fields, [](const auto& field) {
    return field.type == "string" || field.type.find('[') != std::string::npos;
  });
  return version == 2 && has_pointers ? RecordBuilder::kBodyOffset : 16;
}

Bytes encode_description(const Description& description) {
  Bytes out(8);
  for (const Structure& structure : description.structures)
    append(out, encode_structure(structure));
  store_split_length(out.data(), &out[6], out.size());
  store<u8>(&out[3], 2);  // Version.
  store(&out[4], static_cast<u8>(description.structures.size() - 1));
  return out;
}

Description decode_description(const Region& bytes) {
  Description description{{}, bytes.get<u8>(3, "format version")};
  if (bytes.get<u8>(2, "byte order") != 0) bytes.refuse("a big-endian format");
  if (description.version != 1 && description.version != 2) {
    bytes.refuse("format description version ", int{description.version});
  }
  Region rest = bytes.from(8, "structures");
  for (int left = bytes.get<u8>(4, "structure count"); left >= 0; --left) {
    const u32 length = load_split_length(rest, 0, 24);
    description.structures.push_back(decode_structure(rest.part(0, length, "structure")));
    rest = rest.from(length, "structure");
  }
  return description;
}

FormatId format_id(ByteSpan description) {
  u64 hash = 0xcbf29ce484222325U;  // FNV-1a; no reader checks which hash an ID uses.
  for (const std::byte byte : description) hash = (hash ^ static_cast<u64>(byte)) * 0x100000001b3U;
  FormatId id{};
  store(id.data(),
        __builtin_bswap32(0x02000000U | static_cast<u32>(description.size() / 4 & 0xffffffU)));
  store(&id[4], hash);
  return id;
}

Format make_format(const Description& description) {
  Format format{{}, encode_description(description)};
  format.id = format_id(format.description);
  return format;
}

void encode_format(const Format& format, Bytes& out) {
  put<u64>(out, format.id.size());
  put<u64>(out, format.description.size());
  append(out, format.id);
  append(out, format.description);
}

FormatHead decode_format_head(const Region& head) {
  if (const auto size = head.get<u64>(0, "format ID length"); size != sizeof(FormatId)) {
    head.reject(0, "a format ID has ", size, " bytes instead of 12");
  }
  return {head.get<FormatId>(16, "format ID"), head.get<u64>(8, "description length")};
}

std::string value_field_type(DType type) {
  if (type <= DType::int64 || type == DType::character) return "integer";
  if (type <= DType::uint64) return "unsigned integer";
  if (type <= DType::long_double) return "float";
  if (type == DType::string) return "string";
  return type == DType::complex64 ? "complex4" : "complex8";
}

DType value_dtype(std::string_view field_type, u32 size, const Region& origin) {
  if (field_type == "string") return DType::string;
  if (field_type == "char" && size == 1) return DType::int8;
  for (auto code = static_cast<u8>(DType::int8); code < static_cast<u8>(DType::string); ++code) {
    const auto type = static_cast<DType>(code);
    if (size_of(type) == size && value_field_type(type) == field_type) return type;
  }
  origin.refuse("the type '", field_type, "' of ", size, " bytes");
}

RecordBuilder::RecordBuilder(const FormatId& id, u64 fixed_size)
    : bytes_(kBodyOffset + 2 * round_up(fixed_size, 8)), used_(round_up(fixed_size, 8)) {
  store(bytes_.data(), id);
}

void RecordBuilder::point_to_text(u64 offset, std::string_view text) {
  const u64 start = grow(text.size() + 1, 1);
  set(offset, start);
  set_bytes(start, bytes_of(text));
}

Bytes RecordBuilder::finish() && {
  store(&bytes_[sizeof(FormatId)], used_);
  bytes_.resize(kBodyOffset + round_up(used_, 8));
  return std::move(bytes_);
}

}  // namespace bp5
