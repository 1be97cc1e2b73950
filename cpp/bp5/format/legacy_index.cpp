#include "bp5/format/legacy_index.hpp"

#include <array>

namespace bp5 {
namespace {

bool has_adios_tag(const Region& bytes) {
  constexpr std::string_view kTag = "ADIOS-BP v";
  return bytes.part(0, kTag.size(), "tag").as<std::string>() == kTag;
}

/// ADIOS2 adds '0' to each part of its version, and ADIOS 1 does not.
Dialect decode_dialect(const Region& bytes, u64 offset, int version) {
  const auto [major, minor] = bytes.get<std::array<u8, 2>>(offset, "version");
  const bool is_adios1 = version == 3 && major < '0';
  return {version, is_adios1, is_adios1 ? 0 : minor - '0'};
}

void require_little_endian(const Region& bytes, u64 offset) {
  if (bytes.get<u8>(offset, "byte order") != 0) bytes.refuse("a big-endian dataset");
}

}  // namespace

bool is_bp4_header(const Region& header) {
  return header.size() == kBp4HeaderSize && has_adios_tag(header) &&
         header.get<u8>(37, "format") == 4;
}

bool is_bp3_footer(const Region& footer) {
  return footer.size() == kBp3FooterSize && has_adios_tag(footer) &&
         footer.get<u8>(55, "format") == 3;
}

Bp4Header decode_bp4_header(const Region& header) {
  if (!is_bp4_header(header)) header.reject(0, "this is no BP4 header");
  require_little_endian(header, 36);
  return {decode_dialect(header, 32, 4), header.get<u8>(38, "header") != 0};
}

Bp4Row decode_bp4_row(const Region& row) {
  const auto words = row.get<std::array<u64, 6>>(0, "row");
  const IndexOffsets offsets{words[2], words[3], words[4], words[5]};
  if (words[0] == 0 || !offsets.ascend()) row.reject(0, "a row is impossible");
  return {words[0] - 1, offsets};
}

Bp3Footer decode_bp3_footer(const Region& footer) {
  if (!is_bp3_footer(footer)) footer.reject(0, "this is no BP3 footer");
  require_little_endian(footer, 52);
  const auto words = footer.get<std::array<u64, 3>>(28, "footer");
  const IndexOffsets offsets{words[0], words[1], words[2], footer.position()};
  if (!offsets.ascend()) footer.reject(28, "the indices are out of order or outside the file");
  return {decode_dialect(footer, 24, 3), offsets, (footer.get<u8>(54, "footer") & 1U) != 0};
}

std::vector<ProcessGroup> decode_process_groups(const Region& index) {
  std::vector<ProcessGroup> groups;
  if (index.size() == 0) return groups;
  for (Cursor records(index.from(16, "index head")); !records.done();) {
    Cursor record(records.sized<u16>("process group"));
    record.sized<u16>("IO name");
    const auto order = record.get<char>("array order");
    if (order != 'y' && order != 'n') record.reject("a process group has no array order");
    record.take(4, "rank");
    record.sized<u16>("step name");
    groups.push_back({order == 'y', record.get<u32>("time index")});
  }
  return groups;
}

std::vector<IndexEntry> decode_index_entries(const Region& index, const Dialect& dialect) {
  std::vector<IndexEntry> entries;
  if (index.size() == 0) return entries;
  for (Cursor records(index.from(12, "index head")); !records.done();) {
    Cursor record(records.sized<u32>("index entry"));
    IndexEntry& entry = entries.emplace_back();
    record.take(4, "entry number");
    record.sized<u16>("group name");
    entry.short_name = record.sized<u16>("name").as<std::string>();
    if (dialect.version == 3) {
      entry.name = record.sized<u16>("path").as<std::string>();
      if (!entry.name.empty() && !entry.name.ends_with('/')) entry.name += '/';
    } else {
      record.take(2, "array order");
    }
    entry.name += entry.short_name;
    entry.type_code = record.get<u8>("type");
    record.take(8, "block count");
    entry.sets = record.take(record.remaining(), "blocks");
  }
  return entries;
}

BlockHead block_head_of(const IndexEntry& entry, const Dialect& dialect) {
  Bytes length;
  put<u16>(length, static_cast<u16>(entry.short_name.size()));
  return {dialect.version == 4 ? "[VMD" : "", std::string(text_of(length)) + entry.short_name};
}

}  // namespace bp5
