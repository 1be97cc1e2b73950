#include "bp5/format/frame.hpp"

#include <map>

#include "bp5/base/limits.hpp"

namespace bp5 {
namespace {

constexpr u8 kFrameVersion = 1;

Bytes begin_frame(Operator codec) {
  Bytes out;
  put<Operator>(out, codec);
  put<u8>(out, kFrameVersion);
  put<u16>(out, 0);
  return out;
}

void put_version(Bytes& out, u8 major, u8 minor, u8 patch) {
  for (const u8 part : {major, minor, patch}) put<u8>(out, part);
}

std::string operator_name(int id) {
  const std::map<int, std::string_view> names{
      {2, "LibPressio"}, {3, "MGARD"},     {4, "PNG"},      {5, "Sirius"},
      {6, "SZ"},         {8, "MGARD+"},    {9, "BigWhoop"}, {10, "MGARD complex"},
      {11, "SZ3"},       {41, "MDR"},      {42, "ProDM"},   {45, "CAESAR"},
      {51, "callback"},  {52, "callback"}, {53, "plugin"}};
  const auto found = names.find(id);
  return found == names.end() ? concat("number ", id) : std::string(found->second);
}

void decode_blosc(const Region& bytes, Cursor& cursor, Frame& frame) {
  const auto plain_size = cursor.get<u64>("Blosc size");
  cursor.take(3, "Blosc version");
  frame.add_blosc_body(bytes, cursor, plain_size);
}

void decode_bzip2(const Region& bytes, Cursor& cursor, Frame& frame) {
  cursor.take(8, "bzip2 size");
  for (Cursor batches(cursor.items(cursor.get<u64>("bzip2 batch count"), 16, "bzip2 batches"));
       !batches.done();) {
    const auto [plain_offset, plain_size, offset, size] =
        batches.get<std::array<u32, 4>>("bzip2 batch");
    // The batches follow each other, and their 32-bit offsets wrap in a large block.
    if (offset != static_cast<u32>(cursor.offset()) ||
        plain_offset != static_cast<u32>(frame.plain_size())) {
      cursor.reject("a bzip2 batch is out of place");
    }
    frame.add(Operator::bzip2, bytes, cursor.take(size, "bzip2 batch"), plain_size);
  }
}

/// Drops the axes of length 1, and joins the first ones until at most `most_axes` are left.
Extents fold_axes(ExtentSpan count, std::size_t most_axes) {
  Extents shape(count.begin(), count.end());
  std::erase(shape, 1);
  for (; shape.size() > most_axes; shape.erase(shape.begin())) shape[1] *= shape[0];
  return shape.empty() ? Extents{1} : shape;
}

void decode_zfp(const Region& bytes, Cursor& cursor, int creator_minor, Frame& frame) {
  const auto ndim = cursor.get<u64>("ZFP dimensions");
  if (ndim > kMaxDims) cursor.reject("a ZFP frame has ", ndim, " dimensions");
  ZfpField& field = frame.zfp;
  Extents& shape = field.shape = cursor.items(ndim, 8, "ZFP dimensions").as<Extents>();
  const auto code = cursor.get<u32>("ZFP type");
  if (std::ranges::count(std::array<u32, 6>{3, 4, 9, 10, 12, 13}, code) == 0) {
    cursor.reject("a ZFP frame has the type ", code);
  }
  field.dtype = static_cast<DType>(code);
  const std::optional<u64> plain_size = checked_bytes(shape, size_of(field.dtype));
  if (!plain_size) cursor.reject("a ZFP frame has the impossible shape ", format_tuple(shape));

  shape = fold_axes(shape, creator_minor >= 11 ? 4 : 3);
  if (is_complex(field.dtype)) shape.back() *= 2;
  field.dtype = real_type_of(field.dtype);
  std::ranges::reverse(shape);

  cursor.take(3, "ZFP version");
  field.mode = "precision";
  field.parameter = "64";
  for (int left = cursor.get<u8>("ZFP parameter count"); left > 0; --left) {
    const auto key = cursor.sized<u8>("ZFP parameter").as<std::string>();
    const auto value = cursor.sized<u8>("ZFP parameter").as<std::string>();
    if (key != "accuracy" && key != "precision" && key != "rate") continue;
    field.mode = key;
    field.parameter = value;
  }
  frame.add(Operator::zfp, bytes, cursor.take(cursor.remaining(), "ZFP stream"), *plain_size);
}

}  // namespace

void Frame::add(Operator codec, const Region& frame, const Region& bytes, u64 size) {
  if (size > 0)
    chunks.push_back(
        {codec, bytes.position() - frame.position(), bytes.size(), plain_size(), size});
}

void Frame::add_plain(const Region& frame, const Region& bytes) {
  add(Operator::none, frame, bytes, bytes.size());
}

void Frame::add_blosc(const Region& frame, Cursor& cursor, u64 count) {
  constexpr u32 kHeadSize = 16;
  for (; count > 0; --count) {
    const auto head = frame.get<std::array<u32, 4>>(cursor.offset(), "Blosc chunk");
    if (head[3] < kHeadSize || head[1] > INT32_MAX)
      cursor.reject("a Blosc chunk has an impossible size");
    add(Operator::blosc, frame, cursor.take(head[3], "Blosc chunk"), head[1]);
  }
}

void Frame::add_blosc_body(const Region& frame, Cursor& cursor, u64 size) {
  if (frame.get<u32>(cursor.offset(), "Blosc format") != 0) return add_blosc(frame, cursor, 1);
  cursor.take(4, "Blosc format");
  const auto count = cursor.get<u32>("Blosc chunk count");
  if (count == 0) return add_plain(frame, cursor.take(size, "plain bytes"));
  add_blosc(frame, cursor, count);
}

void Frame::require_plain_size(const Region& frame, u64 size) const {
  if (plain_size() != size) {
    frame.reject(0, "a frame holds ", plain_size(), " bytes, but its block has ", size);
  }
}

Frame decode_frame(const Region& bytes, u64 plain_size, int creator_minor) {
  Cursor cursor(bytes);
  const auto head = cursor.get<std::array<u8, 4>>("frame");
  Frame frame;
  switch (static_cast<Operator>(head[0])) {
    case Operator::none:
      frame.add_plain(bytes, cursor.sized("plain bytes"));
      break;
    case Operator::blosc:
      decode_blosc(bytes, cursor, frame);
      break;
    case Operator::bzip2:
      decode_bzip2(bytes, cursor, frame);
      break;
    case Operator::zfp:
      decode_zfp(bytes, cursor, creator_minor, frame);
      break;
    default:
      bytes.refuse("the operator ", operator_name(head[0]));
  }
  if (head[1] != kFrameVersion) bytes.refuse("operator frame version ", int{head[1]});
  frame.require_plain_size(bytes, plain_size);
  return frame;
}

Bytes encode_null_head(u64 plain_size) {
  Bytes out = begin_frame(Operator::none);
  put<u64>(out, plain_size);
  return out;
}

Bytes encode_blosc_head(u64 plain_size, u64 chunk_count) {
  Bytes out = begin_frame(Operator::blosc);
  put<u64>(out, plain_size);
  put_version(out, 2, 0, 0);
  put<u32>(out, 0);
  put<u32>(out, static_cast<u32>(chunk_count));
  return out;
}

Bytes encode_bzip2_head(u64 plain_size, std::span<const Bytes> batches) {
  Bytes out = begin_frame(Operator::bzip2);
  put<u64>(out, plain_size);
  put<u64>(out, batches.size());
  u64 offset = out.size() + 16 * batches.size();
  u64 done = 0;
  for (const Bytes& batch : batches) {
    const u64 size = std::min(kBzip2Batch, plain_size - done);
    for (const u64 number : {done, size, offset, u64{batch.size()}})
      put<u32>(out, static_cast<u32>(number));
    done += size;
    offset += batch.size();
  }
  return out;
}

Extents zfp_shape(ExtentSpan count, DType dtype) {
  if (is_complex(dtype)) return {2 * volume(count)};  // ADIOS2 would double the slowest axis.
  return fold_axes(count, 3);
}

Bytes encode_zfp_head(const ZfpField& field, DType dtype) {
  Bytes out = begin_frame(Operator::zfp);
  put<u64>(out, field.shape.size());
  // ADIOS2 takes the first dimension for ZFP's fastest.
  for (std::size_t axis = field.shape.size(); axis-- > 0;) {
    put<u64>(out, field.shape[axis] / (is_complex(dtype) ? 2 : 1));
  }
  put<u32>(out, static_cast<u32>(dtype));
  put_version(out, 1, 0, 1);
  put<u8>(out, 1);
  for (const std::string& text : {field.mode, field.parameter}) {
    put<u8>(out, static_cast<u8>(text.size()));
    append(out, bytes_of(text));
  }
  return out;
}

}  // namespace bp5
