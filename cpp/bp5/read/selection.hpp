// Which cells of a block a selection wants, and which byte ranges hold them. No I/O.
#pragma once

#include <optional>

#include "bp5/base/view.hpp"

namespace bp5 {

/// Ascending indices along one axis: a progression, or a borrowed list.
struct Axis {
  u64 start = 0;
  u64 count = 0;
  u64 step = 1;
  const u64* list = nullptr;

  u64 operator[](u64 i) const { return list != nullptr ? list[i] : start + i * step; }
  /// How many of the indices are less than `index`.
  u64 count_below(u64 index) const;
};

/// One `Axis` per dimension, at most one of them a list.
using Selection = std::vector<Axis>;

/// Cells `[begin, end)` of a block, counted in row-major order.
struct CellRange {
  u64 begin = 0;
  u64 end = 0;
  bool operator==(const CellRange&) const = default;
};

/// The part of a selection that lies in one block. Borrows the block's start and count.
class Pick {
 public:
  /// Nothing if the selection misses the block.
  static std::optional<Pick> of(const Selection& selection, ExtentSpan start, ExtentSpan count);

  /// Where the picked cells go in the result.
  const Box& target() const { return target_; }

  /// Ranges that hold every picked cell. Those at most `gap` cells apart are joined, and all are
  /// widened to multiples of `unit` cells.
  std::vector<CellRange> ranges(u64 gap, u64 unit = 1) const;
  bool touches(CellRange range) const {
    return picked_before(range.end) > picked_before(range.begin);
  }

  /// Where in `result` the range can be read to as it is, if it is all picked and stays in one
  /// piece.
  std::byte* direct_target(CellRange range, const MutableView& result) const;
  /// Copies the picked ones among `cells`, which are those of `range`, into `result`.
  void scatter(CellRange range, const std::byte* cells, const MutableView& result) const;

 private:
  u64 index(std::size_t axis, u64 i) const { return axes_[axis][i] - start_[axis]; }
  u64 picked_before(u64 cell) const;
  void scatter_box(const Box& box, u64 first_cell, const std::byte* cells, const MutableView& to,
                   Stores stores) const;

  ExtentSpan start_;
  ExtentSpan count_;
  Extents strides_;  ///< Of the block, in cells.
  Selection axes_;
  Box target_;
};

}  // namespace bp5
