#pragma once

#include "bp5/write/input/variables.hpp"

namespace bp5 {

/// A block that waits for the end of its step.
struct Held {
  Slot* slot = nullptr;
  Extents start;
  Cells cells;
  std::shared_ptr<const void> owner;  ///< Of the cells.
  std::shared_ptr<const Compressor> compressor;
  Bytes frame;  ///< Takes the place of the cells once it is made.

  /// Copies the cells unless they are lent.
  static Held of(Slot& slot, const Put& put) {
    Held held{&slot, {put.start.begin(), put.start.end()}, put.cells, put.lender, put.compressor};
    if (held.owner) return held;
    if (put.cells.supply) held.cells.supply = put.cells.supply->snapshot();
    if (held.cells.supply) return held;
    const auto copy = std::make_shared<Scratch>();
    std::byte* const bytes = copy->take(put.cells.stored_size()).data();
    put.cells.load(0, put.cells.view.cells(), bytes);
    held.cells = put.cells.relocated(bytes);
    held.owner = copy;
    return held;
  }

  bool is_mergeable() const { return slot->definition.kind == Kind::global; }
};

}  // namespace bp5
