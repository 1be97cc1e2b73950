// The codecs that bp5 has. Nothing else in the core's BP5 code names one.
#pragma once

#include "bp5/format/frame.hpp"

namespace bp5 {

struct Codec {
  u8 id = 0;              ///< ADIOS2's number of the operator.
  std::string_view name;  ///< As in BP4's metadata, and in Python.
  bool is_lossy = false;
  /// Its library works on groups of so many cells along each of the last three axes.
  u64 grain = 1;
  /// Unless it `has_chunks`: a block is cut into `size / batch_size + 1` of them.
  u64 batch_size = UINT64_MAX;

  /// The type and shape under which the library gets a block.
  CodecField (*field_of)(ExtentSpan count, DType dtype) = nullptr;
  // What follows the four bytes with which every frame begins.
  void (*encode_head)(const FrameHead& head, Bytes& out) = nullptr;
  void (*decode)(const Region& bytes, Cursor& cursor, const FrameContext& context,
                 Frame& frame) = nullptr;
  /// Set if chunks may have any size, and tell it themselves. Adds the one at the cursor.
  void (*decode_chunk)(const Region& bytes, Cursor& cursor, Frame& frame) = nullptr;

  bool has_chunks() const { return decode_chunk != nullptr; }
};

/// Such a chunk is at most so much longer than its plain bytes.
inline constexpr u64 kChunkOverhead = 32;

// Null if bp5 lacks it.
const Codec* find_codec(u8 id);
const Codec* find_codec(std::string_view name);

/// A lone Blosc chunk, or a count and so many chunks, or a count of 0 and the plain bytes.
void decode_blosc_body(const Region& bytes, Cursor& cursor, u64 plain_size, Frame& frame);

}  // namespace bp5
