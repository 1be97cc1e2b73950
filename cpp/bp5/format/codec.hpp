// The seam between the core and the compression libraries. Both are called from several threads.
#pragma once

#include "bp5/format/frame.hpp"

namespace bp5 {

class Compressor {
 public:
  virtual ~Compressor() = default;

  /// Replaces `out` by one chunk. Returns false if the values must be stored as they are instead.
  /// `field` tells the type of the values and, to ZFP, their shape.
  virtual bool compress(ByteSpan plain, const ZfpField& field, Bytes& out) const = 0;

  Operator codec = Operator::none;
  std::string zfp_mode;
  std::string zfp_parameter;
};

class Decompressor {
 public:
  virtual ~Decompressor() = default;

  /// Fills `out`, on at most `threads` threads, or throws `Fault::damaged`.
  virtual void decompress(Operator codec, const ZfpField& field, ByteSpan chunk, MutableBytes out,
                          std::size_t threads) const = 0;
};

}  // namespace bp5
