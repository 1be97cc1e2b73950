#pragma once

#include "bp5/write/blocks/copy_arena.hpp"
#include "bp5/write/input/variables.hpp"

namespace bp5 {

/// A block that waits for the end of its step.
struct PendingBlock {
  Slot* slot = nullptr;
  Extents start;
  InputArray input;
  std::shared_ptr<const void> owner;  ///< Of the input.
  std::shared_ptr<const Compressor> compressor;
  std::vector<Bytes> frames;  ///< They take the place of the input once they are made.

  /// Copies the input unless it is lent.
  static PendingBlock of(Slot& slot, const Put& put, CopyArena& copies) {
    PendingBlock block{
        &slot, {put.start.begin(), put.start.end()}, put.input, put.lender, put.compressor};
    if (block.owner) return block;
    if (put.input.source) block.input.source = put.input.source->snapshot();
    if (block.input.source) return block;
    const std::shared_ptr<std::byte> copy = copies.take(put.input.stored_size());
    put.input.load(0, put.input.view.cells(), copy.get());
    block.input = put.input.relocated(copy.get());
    block.owner = copy;
    return block;
  }

  bool is_mergeable() const { return slot->definition.kind == Kind::global; }
};

}  // namespace bp5
