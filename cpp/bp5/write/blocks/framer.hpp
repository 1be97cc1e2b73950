#pragma once

#include "bp5/base/minmax.hpp"
#include "bp5/format/codec.hpp"
#include "bp5/write/input/input_array.hpp"

namespace bp5 {

/// Takes a frame from front to back, one call at a time but from any thread.
class FrameSink {
 public:
  virtual ~FrameSink() = default;
  virtual void append(ByteSpan bytes) = 0;
  /// Forgets all that was appended.
  virtual void restart() = 0;
};

/// Turns blocks into operator frames.
class Framer {
 public:
  explicit Framer(std::size_t threads) : buffers_(threads) {}

  /// No frame of a block of `plain_size` bytes is longer, nor is any attempt at one.
  static u64 bound(u64 plain_size, const Compressor* compressor);

  /// Without a compressor, or where it does not help, the frame is a null frame. `minmax` may be
  /// null.
  void encode(const InputArray& input, const Compressor* compressor, MinMax* minmax,
              FrameSink& sink);

 private:
  struct Buffers {
    Scratch plain;
    Bytes packed;
  };

  // These return false if a null frame must take the place of whatever they have appended.
  bool encode_chunks(const InputArray& input, const Compressor& compressor, MinMax* minmax,
                     FrameSink& sink);
  static bool encode_whole(const InputArray& input, const Compressor& compressor, MinMax* minmax,
                           FrameSink& sink);

  std::vector<Buffers> buffers_;  ///< Of each thread.
};

}  // namespace bp5
