// The seam between the core and the compression libraries. Both are called from several threads.
#pragma once

#include "bp5/format/codec_table.hpp"

namespace bp5 {

class Compressor {
 public:
  virtual ~Compressor() = default;

  /// Replaces `out` by one chunk. Returns false if the values must be stored as they are instead.
  /// The field is that of the whole block.
  virtual bool compress(ByteSpan plain, const CodecField& field, Bytes& out) const = 0;

  const Codec* codec = nullptr;
  std::string mode;  ///< As in `CodecField`.
  std::string parameter;
  /// The plain bytes of a chunk or, unless the codec `has_chunks`, of a block. 0 leaves it open.
  u64 chunk_size = 0;
};

class Decompressor {
 public:
  virtual ~Decompressor() = default;

  /// Fills `out`, on at most `threads` threads, or throws `Fault::damaged`.
  virtual void decompress(const Codec& codec, const CodecField& field, ByteSpan chunk,
                          MutableBytes out, std::size_t threads) const = 0;
};

}  // namespace bp5
