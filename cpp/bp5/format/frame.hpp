// Operator frames: how ADIOS2 wraps a compressed block. The compression itself is not done here.
#pragma once

#include "bp5/base/box.hpp"
#include "bp5/base/dtype.hpp"
#include "bp5/base/region.hpp"

namespace bp5 {

enum class Operator : u8 { blosc = 0, bzip2 = 1, zfp = 7, none = 127 };

/// What a ZFP stream, which has no header, must be told.
struct ZfpField {
  DType dtype = DType::float64;  ///< Never complex.
  Extents shape;                 ///< Slowest axis first.
  std::string mode;              ///< "accuracy", "precision" or "rate".
  std::string parameter;         ///< As decimal text.
};

/// A piece of a block that can be decoded alone.
struct Chunk {
  Operator codec = Operator::none;
  u64 offset = 0;  ///< In the frame.
  u64 size = 0;
  u64 plain_offset = 0;
  u64 plain_size = 0;
};

/// The chunks follow each other, and make up the block.
struct Frame {
  std::vector<Chunk> chunks;
  ZfpField zfp;

  /// Adds the next chunk, whose `bytes` are a part of `frame`.
  void add(Operator codec, const Region& frame, const Region& bytes, u64 plain_size);
  void add_plain(const Region& frame, const Region& bytes);
  /// Adds `count` Blosc chunks that lie back to back.
  void add_blosc(const Region& frame, Cursor& cursor, u64 count);
  /// Adds a lone Blosc chunk, or a count and so many chunks, or a count of 0 and the plain bytes.
  void add_blosc_body(const Region& frame, Cursor& cursor, u64 plain_size);
  void require_plain_size(const Region& frame, u64 plain_size) const;
  u64 plain_size() const {
    return chunks.empty() ? 0 : chunks.back().plain_offset + chunks.back().plain_size;
  }
};

/// Reads the headers only. From 2.11 on, ADIOS2 gives ZFP up to four dimensions instead of three.
Frame decode_frame(const Region& frame, u64 plain_size, int creator_minor);

/// ADIOS2 reads bzip2 batches of no other size.
inline constexpr u64 kBzip2Batch = 2147381248;
/// A Blosc chunk is at most so much longer than its plain bytes.
inline constexpr u64 kBloscOverhead = 32;

// What comes before the chunks.
Bytes encode_null_head(u64 plain_size);
Bytes encode_blosc_head(u64 plain_size, u64 chunk_count);
Bytes encode_bzip2_head(u64 plain_size, std::span<const Bytes> batches);
/// `dtype` is that of the block, which may be complex.
Bytes encode_zfp_head(const ZfpField& field, DType dtype);

/// The shape under which a block is given to ZFP: as true to its geometry as every ADIOS2 allows.
Extents zfp_shape(ExtentSpan count, DType dtype);

}  // namespace bp5
