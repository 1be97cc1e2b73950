#pragma once

#include <functional>

#include "bp5/format/checksums.hpp"
#include "bp5/format/variable.hpp"
#include "bp5/write/blocks/block_cutting.hpp"
#include "bp5/write/blocks/framer.hpp"
#include "bp5/write/transport/subfile.hpp"

namespace bp5 {

/// Stores blocks in a subfile: large ones at once, small ones through one reused buffer. Either way
/// each piece is gathered, measured and checksummed while it is in the cache.
class BlockWriter {
 public:
  /// Blocks below this size are buffered.
  static constexpr u64 kSmallBlock = 64 * kKiB;

  explicit BlockWriter(std::size_t threads) : threads_(threads), framer_(threads) {}

  /// Borrows `subfile` for the step, and drops what is buffered.
  void begin_step(Subfile& subfile, const Checksumming& checksumming);

  /// Adds the block's location and bounds to `entry`, which it borrows until `flush`.
  void write(const InputArray& input, const Compressor* compressor, const Variable& variable,
             Entry& entry);
  using FrameTaker = std::function<void(const Box& part, Bytes frame)>;
  /// The two halves of `write` for a framed variable: first the bounds, later the location. Each
  /// block of `cut` gets a frame. They are taken in order, but from any thread.
  void make_frames(const InputArray& input, const BlockCut& cut, const Compressor* compressor,
                   const Variable& variable, Entry& entry, const FrameTaker& take);
  void write_frame(ByteSpan frame, Entry& entry);
  void flush();

  /// Whether `write` would be done without a system call.
  bool has_room_for(u64 size) const {
    return size < kSmallBlock && buffered_ + size <= kBufferSize;
  }
  /// At least the room in a subfile that a block of `size` bytes takes.
  static u64 room_for(u64 size) {
    return round_up(size + 4 * divide_up(size, kTileSize), kRangeUnit);
  }

 private:
  static constexpr u64 kBufferSize = 512 * kKiB;

  struct Waiting {
    Entry* entry;
    std::size_t block;
  };

  class SubfileSink;

  void write_plain(const InputArray& input, MinMax* minmax, Entry& entry);
  void write_small(const InputArray& input, u64 size, MinMax* minmax, Entry& entry);
  void write_large(const InputArray& input, u64 size, MinMax* minmax, Entry& entry);

  Subfile* subfile_ = nullptr;
  Checksumming checksumming_;
  TileChecksummer checksummer_;
  std::size_t threads_;
  Framer framer_;
  Bytes collected_;
  Scratch band_;
  Scratch buffer_;
  u64 buffered_ = 0;
  std::vector<Waiting> waiting_;
};

}  // namespace bp5
