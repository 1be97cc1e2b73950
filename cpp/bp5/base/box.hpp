#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "bp5/base/bytes.hpp"

namespace bp5 {

using Extents = std::vector<u64>;
using ExtentSpan = std::span<const u64>;

struct Box {
  Extents start;
  Extents count;

  std::size_t ndim() const { return count.size(); }
  u64 stop(std::size_t axis) const { return start[axis] + count[axis]; }
  bool operator==(const Box&) const = default;
};

/// Borrows the extents of a box.
struct BoxView {
  ExtentSpan start;
  ExtentSpan count;

  u64 stop(std::size_t axis) const { return start[axis] + count[axis]; }
};

inline BoxView view_of(const Box& box) { return {box.start, box.count}; }

/// The number of cells. Requires that `checked_bytes` has accepted `count`.
inline u64 volume(ExtentSpan count) {
  u64 cells = 1;
  for (const u64 length : count) cells *= length;
  return cells;
}

/// The size of an array, or nothing if it or one of its extents exceeds `kMaxExtent`.
std::optional<u64> checked_bytes(ExtentSpan count, u64 item_size);

bool fits(ExtentSpan start, ExtentSpan count, ExtentSpan shape);

/// The at most `2 * ndim - 1` boxes that make up cells `[begin, end)` of a row-major array.
std::vector<Box> boxes_of_range(ExtentSpan shape, u64 begin, u64 end);

/// The numbers of two boxes that share a cell, if there are any.
std::optional<std::pair<std::size_t, std::size_t>> find_overlap(std::span<const BoxView> boxes);

/// As Python prints a tuple.
std::string format_tuple(ExtentSpan extents);

}  // namespace bp5
