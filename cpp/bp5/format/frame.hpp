// Operator frames: how ADIOS2 wraps a compressed block. The compression itself is not done here.
#pragma once

#include "bp5/base/box.hpp"
#include "bp5/base/dtype.hpp"
#include "bp5/base/region.hpp"

namespace bp5 {

struct Codec;

/// What a codec's library must be told beside the bytes.
struct CodecField {
  DType dtype = DType::uint8;
  Extents shape;          ///< Slowest axis first.
  std::string mode;       ///< Of a lossy codec, such as "accuracy".
  std::string parameter;  ///< Of that mode, as decimal text.
};

/// A piece of a block that can be decoded alone.
struct Chunk {
  const Codec* codec = nullptr;  ///< Null for plain bytes.
  u64 offset = 0;                ///< In the frame.
  u64 size = 0;
  u64 plain_offset = 0;
  u64 plain_size = 0;
};

/// The chunks follow each other, and make up the block.
struct Frame {
  const Codec* codec = nullptr;
  std::vector<Chunk> chunks;
  CodecField field;

  /// Adds the next chunk, whose `bytes` are a part of `frame`.
  void add(const Region& frame, const Region& bytes, u64 plain_size);
  void add_plain(const Region& frame, const Region& bytes);
  void require_plain_size(const Region& frame, u64 plain_size) const;
  u64 plain_size() const {
    return chunks.empty() ? 0 : chunks.back().plain_offset + chunks.back().plain_size;
  }
};

/// What is known of a block before its frame is read.
struct FrameContext {
  u64 plain_size = 0;
  int creator_minor = 0;  ///< Of the ADIOS2 that made the dataset.
};

/// What a frame tells of its chunks.
struct FrameHead {
  u64 plain_size = 0;
  DType dtype = DType::uint8;  ///< Of the block.
  CodecField field;
  Extents chunk_sizes;  ///< As stored. Zeros if the chunks tell their own.
};

/// Reads the headers only.
Frame decode_frame(const Region& frame, const FrameContext& context);

// What comes before the chunks, and before the bytes of a block that is stored as it is.
Bytes encode_head(const Codec& codec, const FrameHead& head);
Bytes encode_null_head(u64 plain_size);

inline constexpr u8 kNullOperator = 127;

}  // namespace bp5
