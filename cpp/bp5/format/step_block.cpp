#include "bp5/format/step_block.hpp"

#include "bp5/base/crc32c.hpp"
#include "bp5/base/limits.hpp"
#include "bp5/format/checksums.hpp"

namespace bp5 {
namespace {

constexpr u64 kGenerationOffset = 8;
constexpr u64 kTrailerCovered = 20;  // The bytes before the frame checksum.
constexpr std::string_view kTrailerMagic =
    "\x89"
    "bp5end";
constexpr u8 kTrailerVersion = 1;

u32 region_checksum(const Region& bytes, u32 so_far) {
  Scratch scratch;
  for (Cursor cursor(bytes); !cursor.done();) {
    const MutableBytes chunk = scratch.take(std::min<u64>(cursor.remaining(), 64 * kKiB));
    cursor.take(chunk.size(), "step").copy(0, chunk, "step");
    so_far = crc32c(chunk, so_far);
  }
  return so_far;
}

/// Covers everything that gives the step its meaning, apart from the variable records.
u32 frame_checksum(const StepContext& context, const Region& table, const Region& after_records) {
  Bytes outside;
  put<bool>(outside, context.header.column_major);
  put<bool>(outside, context.header.flattened);
  put<u64>(outside, context.number);
  encode_map(context.map, outside);
  encode_step_record(context.record, outside);
  return region_checksum(after_records, region_checksum(table, crc32c(outside)));
}

}  // namespace

bool ends_in_trailer(const Region& bytes) {
  return bytes.size() >= kTrailerSize &&
         bytes.part(bytes.size() - 8, 7, "trailer").as<std::string>() == kTrailerMagic;
}

u64 identity_in_trailer(const Region& bytes) {
  const Region trailer = bytes.from(bytes.size() - kTrailerSize, "trailer");
  return u64{trailer.get<u32>(kGenerationOffset, "trailer")} << 32U |
         trailer.get<u32>(kTrailerCovered, "trailer");
}

u64 step_block_size(std::span<const Bytes> records, ByteSpan attributes) {
  u64 size = table_size(records.size()) + attributes.size() + kTrailerSize;
  for (const Bytes& record : records) size += record.size();
  return size;
}

Bytes encode_step_block(const StepContext& context, std::span<const Bytes> records,
                        ByteSpan attributes, const Trailer& trailer) {
  Bytes out;
  out.reserve(context.record.size);
  put<u64>(out, context.record.size - 8);
  for (const Bytes& record : records) put<u64>(out, record.size());
  put<u64>(out, attributes.size());
  const u64 records_start = table_size(records.size());
  out.resize(records_start);
  for (const Bytes& record : records) append(out, record);
  const u64 records_end = out.size();
  const u32 records_checksum = crc32c(ByteSpan(out).subspan(records_start));
  append(out, attributes);

  put<u64>(out, trailer.formats_size);
  put<u32>(out, trailer.generation);
  put<u32>(out, trailer.tile_size);
  put<u32>(out, records_checksum);
  const Region written(out, "md.0");
  put<u32>(out, frame_checksum(context, written.part(0, records_start, "table"),
                               written.from(records_end, "attributes")));
  append(out, bytes_of(kTrailerMagic));
  put<u8>(out, kTrailerVersion);
  return out;
}

StepBlock decode_step_block(const StepContext& context, const Region& bytes) {
  const u64 writers = context.map.subfiles.size();
  Cursor cursor(bytes);
  const Region table = cursor.take(table_size(writers), "table of record sizes");
  const auto sizes = table.as<std::vector<u64>>();
  StepBlock block;
  block.records.reserve(writers);
  for (u64 i = 0; i < writers; ++i) block.records.push_back(cursor.take(sizes[1 + i], "record"));
  const u64 records_end = cursor.offset();
  block.all_records = bytes.part(table.size(), records_end - table.size(), "records");
  for (const u64 size : ExtentSpan(sizes).last(writers)) {
    if (size > 0) block.attributes.push_back(cursor.take(size, "attribute record"));
  }

  if (!ends_in_trailer(bytes)) {
    if (cursor.remaining() == kTrailerSize) cursor.reject("the step's trailer is damaged");
    if (!cursor.done() && sizes[0] != bytes.size() - 8) {
      cursor.reject("the step is not where md.idx says, or not of that size");
    }
    return block;
  }
  if (const int version = bytes.get<u8>(bytes.size() - 1, "trailer"); version != kTrailerVersion) {
    bytes.refuse<Fault::later_version>("trailer version ", version,
                                       " (damaged, or from a later bp5)");
  }
  if (cursor.remaining() != kTrailerSize)
    cursor.reject("the sizes of the step's records are wrong");
  const u64 covered_size = cursor.offset() + kTrailerCovered - records_end;
  const Trailer trailer{cursor.get<u64>("trailer"), cursor.get<u32>("trailer"),
                        cursor.get<u32>("trailer")};
  block.records_checksum = cursor.get<u32>("trailer");
  const auto checksum = cursor.get<u32>("trailer");
  if (checksum !=
      frame_checksum(context, table, bytes.part(records_end, covered_size, "attributes"))) {
    bytes.reject(0, "checksum mismatch in the step's attributes or sizes, or in md.idx");
  }
  if (trailer.tile_size != 0 && trailer.tile_size != kTileSize) {
    bytes.refuse("a checksum tile of ", trailer.tile_size, " bytes");
  }
  block.trailer = trailer;
  block.identity = u64{trailer.generation} << 32U | checksum;
  return block;
}

void StepBlock::verify_records() const {
  if (trailer && region_checksum(all_records, 0) != records_checksum) {
    all_records.reject(0, "checksum mismatch in the step's variable records");
  }
}

}  // namespace bp5
