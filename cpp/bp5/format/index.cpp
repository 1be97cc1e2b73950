#include "bp5/format/index.hpp"

#include "bp5/base/limits.hpp"

namespace bp5 {
namespace {

constexpr u64 kRecordHeadSize = 9;
constexpr u64 kLeadingWords = 3;

void encode_index_record(char type, const std::array<u64, kLeadingWords>& leading, ExtentSpan rest,
                         Bytes& out) {
  put<char>(out, type);
  put<u64>(out, 8 * (leading.size() + rest.size()));
  append(out, std::as_bytes(std::span(leading)));
  append(out, std::as_bytes(rest));
}

bool only_zeros(const Region& bytes) {
  return std::ranges::all_of(bytes.as<Bytes>(),
                             [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

Bytes encode_index_header(const IndexHeader& header) {
  Bytes out(kIndexHeaderSize);
  std::ranges::copy(bytes_of("ADIOS-BP v2.<.0 Index Table bp5"), out.begin());
  store(&out[32], std::array{'2', static_cast<char>('0' + header.creator_minor), '0'});
  store<u8>(&out[37], 5);  // The format's version.
  store<u8>(&out[38], 2);
  store(&out[kActiveOffset], header.active);
  store(&out[40], header.column_major ? 'y' : 'n');
  store(&out[41], header.flattened);
  store(&out[kLockHostOffset], header.lock_host);
  return out;
}

IndexHeader decode_index_header(const Region& bytes) {
  const auto byte = [&](u64 offset) { return int{bytes.get<u8>(offset, "header")}; };
  if (byte(37) != 5 || byte(38) != 2) bytes.refuse("BP version ", byte(37), ".", byte(38));
  if (byte(36) != 0) bytes.refuse("a big-endian dataset");
  return {byte(kActiveOffset) != 0, byte(40) != 'n', byte(41) != 0, byte(33) - '0',
          bytes.get<u64>(kLockHostOffset, "header")};
}

std::optional<u64> StepRecord::locate(std::size_t writer, u64 location) const {
  ExtentSpan rest = pieces_of(writer);
  for (; rest.size() > 1 && location >= rest[1]; rest = rest.subspan(2)) location -= rest[1];
  if (rest[0] > kMaxExtent || location > kMaxExtent) return std::nullopt;
  return rest[0] + location;
}

void encode_map(const WriterMap& map, Bytes& out) {
  encode_index_record('w', {map.subfiles.size(), map.aggregators, map.subfile_count}, map.subfiles,
                      out);
}

void encode_step_record(const StepRecord& record, Bytes& out) {
  encode_index_record('s', {record.position, record.size, record.flushes}, record.pieces, out);
}

void Index::extend(const Region& bytes) {
  truncate(steps_.size());
  for (Cursor cursor(bytes); cursor.remaining() >= kRecordHeadSize;) {
    const u64 start = cursor.offset();
    const auto type = cursor.get<char>("record type");
    const auto length = cursor.get<u64>("record length");
    if (type != 'w' && type != 's') {
      if (length != 0) bytes.reject(start, "unknown record type ", int{static_cast<u8>(type)});
      continue;
    }
    if (cursor.remaining() < 8 * kLeadingWords) return;
    const auto leading = cursor.get<std::array<u64, kLeadingWords>>("record");
    // The length is checked against the contents first, so that a wrong one cannot pass for a
    // record that is still being written.
    if (type == 's' && maps_.empty()) bytes.reject(start, "a step comes before any writer map");
    const u64 writers = type == 'w' ? leading[0] : maps_.back().subfiles.size();
    const u64 flushes = type == 'w' ? 0 : leading[2];
    const u64 words = writers * (2 * flushes + 1);
    if (writers == 0 || writers > kMaxWriters || flushes > kMaxWriters ||
        length != 8 * (kLeadingWords + words)) {
      if (only_zeros(bytes.from(cursor.offset() - 8 * kLeadingWords, "record"))) return;
      bytes.reject(start, "a record of ", length, " bytes cannot describe ", writers,
                   " writers and ", flushes, " flushes");
    }
    if (cursor.remaining() < 8 * words) return;
    auto rest = cursor.items(words, 8, "record").as<std::vector<u64>>();
    if (type == 's') {
      steps_.push_back({{leading[0], leading[1], flushes, std::move(rest)},
                        maps_.size() - 1,
                        bytes.position() + cursor.offset()});
    } else if (std::max(leading[2], std::ranges::max(rest)) > kMaxWriters) {
      bytes.reject(start, "a writer map has more than ", kMaxWriters, " subfiles");
    } else {
      maps_.push_back({leading[1], leading[2], std::move(rest)});
    }
  }
}

void Index::truncate(std::size_t count) {
  steps_.resize(count);
  maps_.resize(steps_.empty() ? 0 : steps_.back().map + 1);
}

}  // namespace bp5
