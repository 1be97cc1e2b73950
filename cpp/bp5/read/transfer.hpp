#pragma once

#include "bp5/read/fetcher.hpp"
#include "bp5/read/frame_cache.hpp"
#include "bp5/read/frames.hpp"
#include "bp5/read/selection.hpp"

namespace bp5 {

/// The cells that a read takes from one block. Borrows the array and the result.
struct Source {
  const StoredArray* array = nullptr;
  std::size_t block = 0;
  Pick pick;
  const MutableView* out = nullptr;  ///< Null to verify the bytes, and keep nothing.

  const Place& place() const { return array->places[block]; }
};

struct TransferRules {
  bool verify_all = false;
  const Decompressor* decompressor = nullptr;
  int creator_minor = 0;
  std::shared_ptr<FrameCache> frames = std::make_shared<FrameCache>();
};

/// Brings the sources' cells into their results, which must not overlap. It takes one round of
/// requests, and one before it for the heads of BP3's and BP4's blocks and for large frames.
/// Returns whether checksums vouch for every byte.
bool transfer(Fetcher& fetcher, std::span<const Source> sources, const TransferRules& rules);

}  // namespace bp5
