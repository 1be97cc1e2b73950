// The checksums that follow each block in a subfile. docs/format.md specifies them.
#pragma once

#include <algorithm>
#include <array>

#include "bp5/base/crc32c.hpp"
#include "bp5/base/limits.hpp"

namespace bp5 {

inline constexpr u32 kTileSize = 64 * kKiB;

/// How the blocks of one step in one subfile are checksummed.
struct Checksumming {
  u32 tile_size = 0;  ///< 0 if they are not.
  u32 seed = 0;

  /// The bytes that follow a block of `stored_size` bytes.
  u64 size_after(u64 stored_size) const {
    return tile_size == 0 ? 0 : 4 * divide_up(stored_size, tile_size);
  }
  u32 of_tile(ByteSpan tile) const { return crc32c(tile, seed); }
};

/// Ties a checksum to its place, so that the sound bytes of another step or subfile do not pass.
inline u32 checksum_seed(u32 generation, u64 step, u64 subfile) {
  const std::array<u64, 3> place{generation, step, subfile};
  return crc32c(std::as_bytes(std::span(place)));
}

/// Checksums a block that arrives in pieces of any size.
class TileChecksummer {
 public:
  void start(const Checksumming& rule) {
    rule_ = rule;
    sums_.clear();
    room_ = 0;
  }

  void update(ByteSpan bytes) {
    while (rule_.tile_size > 0 && !bytes.empty()) {
      if (room_ == 0) {
        sums_.push_back(rule_.seed);
        room_ = rule_.tile_size;
      }
      const std::size_t size = std::min(room_, bytes.size());
      sums_.back() = crc32c(bytes.first(size), sums_.back());
      room_ -= size;
      bytes = bytes.subspan(size);
    }
  }

  /// Valid until the next call.
  ByteSpan result() const { return std::as_bytes(std::span(sums_)); }

 private:
  Checksumming rule_;
  std::vector<u32> sums_;
  std::size_t room_ = 0;
};

}  // namespace bp5
