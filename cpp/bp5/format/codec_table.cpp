#include "bp5/format/codec_table.hpp"

#include "bp5/base/limits.hpp"

namespace bp5 {
namespace {

void put_bytes(Bytes& out, std::initializer_list<u8> bytes) {
  for (const u8 byte : bytes) put<u8>(out, byte);
}

/// Drops the axes of length 1, and joins the first ones until at most `most_axes` are left.
Extents fold_axes(ExtentSpan count, std::size_t most_axes) {
  Extents shape(count.begin(), count.end());
  std::erase(shape, 1);
  for (; shape.size() > most_axes; shape.erase(shape.begin())) shape[1] *= shape[0];
  return shape.empty() ? Extents{1} : shape;
}

CodecField field_as_put(ExtentSpan count, DType dtype) {
  return {dtype, {count.begin(), count.end()}};
}

/// A number of axes, their lengths, and a type that must be among `types`.
CodecField decode_field(Cursor& cursor, std::initializer_list<DType> types) {
  const auto ndim = cursor.get<u64>("a frame's dimensions");
  if (ndim > kMaxDims) cursor.reject("a frame has ", ndim, " dimensions");
  const auto shape = cursor.items(ndim, 8, "a frame's dimensions").as<Extents>();
  const auto code = cursor.get<u32>("a frame's type");
  const auto* const dtype =
      std::ranges::find(types, code, [](DType type) { return static_cast<u32>(type); });
  if (dtype == types.end()) cursor.reject("a frame has the type ", code);
  if (!checked_bytes(shape, size_of(*dtype))) {
    cursor.reject("a frame has the impossible shape ", format_tuple(shape));
  }
  return {*dtype, shape};
}

void encode_field(ExtentSpan shape, DType dtype, Bytes& out) {
  put<u64>(out, shape.size());
  for (const u64 length : shape) put<u64>(out, length);
  put<u32>(out, static_cast<u32>(dtype));
}

/// Adds the rest of the frame as the one chunk of its field.
void add_field(const Region& bytes, Cursor& cursor, Frame& frame) {
  const u64 plain_size = volume(frame.field.shape) * size_of(frame.field.dtype);
  frame.add(bytes, cursor.take(cursor.remaining(), "compressed stream"), plain_size);
}

// Blosc

void encode_blosc(const FrameHead& head, Bytes& out) {
  put<u64>(out, head.plain_size);
  put_bytes(out, {2, 0, 0});  // The library's version.
  put<u32>(out, 0);
  put<u32>(out, static_cast<u32>(head.chunk_sizes.size()));
}

void decode_blosc_chunk(const Region& bytes, Cursor& cursor, Frame& frame) {
  constexpr u32 kHeadSize = 16;
  const auto head = bytes.get<std::array<u32, 4>>(cursor.offset(), "Blosc chunk");
  if (head[3] < kHeadSize || head[1] > INT32_MAX)
    cursor.reject("a Blosc chunk has an impossible size");
  frame.add(bytes, cursor.take(head[3], "Blosc chunk"), head[1]);
}

void decode_blosc(const Region& bytes, Cursor& cursor, const FrameContext& /*context*/,
                  Frame& frame) {
  const auto plain_size = cursor.get<u64>("Blosc size");
  cursor.take(3, "Blosc version");
  decode_blosc_body(bytes, cursor, plain_size, frame);
}

// bzip2

/// ADIOS2 reads batches of no other size.
constexpr u64 kBzip2Batch = 2147381248;

void encode_bzip2(const FrameHead& head, Bytes& out) {
  put<u64>(out, head.plain_size);
  put<u64>(out, head.chunk_sizes.size());
  u64 offset = out.size() + 16 * head.chunk_sizes.size();
  u64 done = 0;
  for (const u64 stored : head.chunk_sizes) {
    const u64 size = std::min(kBzip2Batch, head.plain_size - done);
    for (const u64 number : {done, size, offset, stored}) put<u32>(out, static_cast<u32>(number));
    done += size;
    offset += stored;
  }
}

void decode_bzip2(const Region& bytes, Cursor& cursor, const FrameContext& /*context*/,
                  Frame& frame) {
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
    frame.add(bytes, cursor.take(size, "bzip2 batch"), plain_size);
  }
}

// PNG

void encode_png(const FrameHead& head, Bytes& out) {
  put<u64>(out, out.size() + 8 + 3 + head.chunk_sizes[0]);  // Of the whole frame.
  put_bytes(out, {1, 6, 0});                                // The library's version.
}

void decode_png(const Region& bytes, Cursor& cursor, const FrameContext& context, Frame& frame) {
  cursor.take(8 + 3, "PNG size and version");
  frame.add(bytes, cursor.take(cursor.remaining(), "PNG file"), context.plain_size);
}

// ZFP

/// As true to the block's geometry as every ADIOS2 allows.
CodecField zfp_field(ExtentSpan count, DType dtype) {
  // Of complex values, ADIOS2 would double the slowest axis.
  return {real_type_of(dtype),
          is_complex(dtype) ? Extents{2 * volume(count)} : fold_axes(count, 3)};
}

void encode_zfp(const FrameHead& head, Bytes& out) {
  // ADIOS2 takes the first dimension for ZFP's fastest.
  Extents shape(head.field.shape.rbegin(), head.field.shape.rend());
  if (is_complex(head.dtype)) shape[0] /= 2;
  encode_field(shape, head.dtype, out);
  put_bytes(out, {1, 0, 1, 1});  // The library's version, and the number of parameters.
  for (const std::string& text : {head.field.mode, head.field.parameter}) {
    put<u8>(out, static_cast<u8>(text.size()));
    append(out, bytes_of(text));
  }
}

void decode_zfp(const Region& bytes, Cursor& cursor, const FrameContext& context, Frame& frame) {
  using enum DType;
  const CodecField stored =
      decode_field(cursor, {int32, int64, float32, float64, complex64, complex128});
  CodecField& field = frame.field;
  field = {real_type_of(stored.dtype), fold_axes(stored.shape, context.creator_minor >= 11 ? 4 : 3),
           "precision", "64"};
  if (is_complex(stored.dtype)) field.shape.back() *= 2;
  std::ranges::reverse(field.shape);
  cursor.take(3, "ZFP version");
  for (int left = cursor.get<u8>("ZFP parameter count"); left > 0; --left) {
    const auto key = cursor.sized<u8>("ZFP parameter").as<std::string>();
    const auto value = cursor.sized<u8>("ZFP parameter").as<std::string>();
    if (key != "accuracy" && key != "precision" && key != "rate") continue;
    field.mode = key;
    field.parameter = value;
  }
  add_field(bytes, cursor, frame);
}

// SZ3

CodecField sz3_field(ExtentSpan count, DType dtype) {
  CodecField field{real_type_of(dtype), fold_axes(count, 3)};
  if (is_complex(dtype)) field.shape.back() *= 2;
  return field;
}

void encode_sz3(const FrameHead& head, Bytes& out) {
  encode_field(head.field.shape, head.dtype, out);
  put_bytes(out, {3, 4, 0, 0});  // The library's version. The stream has it too.
}

void decode_sz3(const Region& bytes, Cursor& cursor, const FrameContext& /*context*/,
                Frame& frame) {
  using enum DType;
  frame.field = decode_field(cursor, {float32, float64, complex64, complex128});
  frame.field.dtype = real_type_of(frame.field.dtype);
  cursor.take(4, "SZ3 version");
  add_field(bytes, cursor, frame);
}

constexpr std::array kCodecs{
    Codec{.id = 0,
          .name = "blosc",
          .field_of = field_as_put,
          .encode_head = encode_blosc,
          .decode = decode_blosc,
          .decode_chunk = decode_blosc_chunk},
    Codec{.id = 1,
          .name = "bzip2",
          .batch_size = kBzip2Batch,
          .field_of = field_as_put,
          .encode_head = encode_bzip2,
          .decode = decode_bzip2},
    Codec{.id = 4,
          .name = "png",
          .field_of = field_as_put,
          .encode_head = encode_png,
          .decode = decode_png},
    Codec{.id = 7,
          .name = "zfp",
          .is_lossy = true,
          .grain = 4,
          .field_of = zfp_field,
          .encode_head = encode_zfp,
          .decode = decode_zfp},
    Codec{.id = 11,
          .name = "sz3",
          .is_lossy = true,
          .field_of = sz3_field,
          .encode_head = encode_sz3,
          .decode = decode_sz3},
};

}  // namespace

const Codec* find_codec(u8 id) {
  const auto* const found = std::ranges::find(kCodecs, id, &Codec::id);
  return found == kCodecs.end() ? nullptr : found;
}

const Codec* find_codec(std::string_view name) {
  const auto* const found = std::ranges::find(kCodecs, name, &Codec::name);
  return found == kCodecs.end() ? nullptr : found;
}

void decode_blosc_body(const Region& bytes, Cursor& cursor, u64 plain_size, Frame& frame) {
  u32 count = 1;
  if (bytes.get<u32>(cursor.offset(), "Blosc format") == 0) {
    cursor.take(4, "Blosc format");
    count = cursor.get<u32>("Blosc chunk count");
  }
  if (count == 0) frame.add_plain(bytes, cursor.take(plain_size, "plain bytes"));
  for (; count > 0; --count) decode_blosc_chunk(bytes, cursor, frame);
}

}  // namespace bp5
