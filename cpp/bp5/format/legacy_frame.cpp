#include "bp5/format/legacy_frame.hpp"

#include "bp5/format/codec_table.hpp"

namespace bp5 {
namespace {

/// An old Blosc payload begins with a chunk's version, or with four zeros.
bool has_frame_head(const Region& payload, const OperatorRecord& record, const Codec* codec) {
  if (!record.details.empty()) return false;
  const auto [id, version] = payload.get<std::array<u8, 2>>(0, "frame");
  return id == kNullOperator || (codec != nullptr && id == codec->id && version != 0);
}

void decode_old_bzip2(const Region& payload, Cursor details, Frame& frame) {
  for (int left = details.get<u16>("bzip2 batch count"); left > 0; --left) {
    const auto [plain_offset, plain_size, offset, size] =
        details.get<std::array<u64, 4>>("bzip2 batch");
    if (plain_offset != frame.plain_size() || plain_size > UINT32_MAX) {
      payload.reject(0, "a bzip2 batch is out of place");
    }
    frame.add(payload, payload.part(offset, size, "bzip2 batch"), plain_size);
  }
}

void decode_old_zfp(const Region& payload, Cursor details, const Extents& count, DType dtype,
                    Frame& frame) {
  constexpr std::array<std::string_view, 3> kModes{"accuracy", "precision", "rate"};
  const auto mode = details.get<u32>("ZFP mode");
  const bool has_zfp_type = dtype == DType::int32 || dtype == DType::int64 ||
                            dtype == DType::float32 || dtype == DType::float64;
  if (mode >= kModes.size() || !has_zfp_type || count.empty() || count.size() > 3) {
    payload.refuse("ZFP mode ", mode, " on ", count.size(), " dimensions of ", name_of(dtype));
  }
  const std::optional<u64> plain_size = checked_bytes(count, size_of(dtype));
  if (!plain_size) payload.reject(0, "a ZFP block has the impossible shape ", format_tuple(count));
  // ADIOS2 takes the first dimension for ZFP's fastest.
  frame.field = {dtype, Extents(count.rbegin(), count.rend()), std::string(kModes[mode]),
                 details.take(256, "ZFP parameter").text(0, "ZFP parameter")};
  frame.add(payload, payload, *plain_size);
}

}  // namespace

Frame decode_legacy_frame(const Region& payload, const OperatorRecord& record, DType dtype,
                          const FrameContext& context) {
  Frame frame{find_codec(record.name)};
  if (has_frame_head(payload, record, frame.codec)) return decode_frame(payload, context);
  const u64 plain_size = context.plain_size;
  const Cursor details(Region(record.details, "its operator record"));
  if (record.name == "blosc") {
    Cursor cursor(payload);
    decode_blosc_body(payload, cursor, plain_size, frame);
  } else if (record.name == "bzip2") {
    decode_old_bzip2(payload, details, frame);
  } else if (record.name == "zfp") {
    decode_old_zfp(payload, details, record.count, dtype, frame);
  } else if (record.name == "png") {
    frame.add(payload, payload, plain_size);
  } else {
    payload.refuse("the operator ", record.name);
  }
  frame.require_plain_size(payload, plain_size);
  return frame;
}

}  // namespace bp5
