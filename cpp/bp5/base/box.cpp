#include "bp5/base/box.hpp"

#include <algorithm>

#include "bp5/base/limits.hpp"

namespace bp5 {
namespace {

bool share_a_cell(const BoxView& a, const BoxView& b) {
  for (std::size_t axis = 0; axis < a.count.size(); ++axis) {
    if (a.start[axis] >= b.stop(axis) || b.start[axis] >= a.stop(axis)) return false;
  }
  return true;
}

/// Splits `group` wherever a plane across `axis` cuts no box. Returns false if there is none.
bool split_group(std::span<const BoxView> boxes, std::span<std::size_t> group, std::size_t axis,
                 std::vector<std::span<std::size_t>>& parts) {
  std::ranges::sort(group, {}, [&](std::size_t i) { return boxes[i].start[axis]; });
  std::size_t first = 0;
  u64 reach = 0;
  for (std::size_t i = 0; i < group.size(); ++i) {
    if (i > 0 && boxes[group[i]].start[axis] >= reach) {
      parts.push_back(group.subspan(first, i - first));
      first = i;
    }
    reach = std::max(reach, boxes[group[i]].stop(axis));
  }
  if (first > 0) parts.push_back(group.subspan(first));
  return first > 0;
}

}  // namespace

std::optional<u64> checked_bytes(ExtentSpan count, u64 item_size) {
  u64 bytes = item_size;
  bool empty = false;
  for (const u64 length : count) {
    empty = empty || length == 0;
    if (__builtin_mul_overflow(bytes, std::max<u64>(length, 1), &bytes)) return std::nullopt;
  }
  if (bytes > kMaxExtent) return std::nullopt;
  return empty ? 0 : bytes;
}

bool fits(ExtentSpan start, ExtentSpan count, ExtentSpan shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (start[axis] > shape[axis] || count[axis] > shape[axis] - start[axis]) return false;
  }
  return true;
}

std::vector<Box> boxes_of_range(ExtentSpan shape, u64 begin, u64 end) {
  std::vector<Box> boxes;
  while (begin < end) {
    Box box{Extents(shape.size()), Extents(shape.size(), 1)};
    u64 rest = begin;
    u64 cells = 1;
    bool growing = true;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      box.start[axis] = rest % shape[axis];
      rest /= shape[axis];
      if (!growing) continue;
      box.count[axis] = std::min(shape[axis] - box.start[axis], (end - begin) / cells);
      cells *= box.count[axis];
      growing = box.count[axis] == shape[axis];
    }
    begin += cells;
    boxes.push_back(std::move(box));
  }
  return boxes;
}

std::optional<std::pair<std::size_t, std::size_t>> find_overlap(std::span<const BoxView> boxes) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (volume(boxes[i].count) > 0) order.push_back(i);
  }
  std::vector<std::span<std::size_t>> groups{order};
  while (!groups.empty()) {
    const std::span<std::size_t> group = groups.back();
    groups.pop_back();
    if (group.size() < 2) continue;
    const std::size_t ndim = boxes[group[0]].count.size();
    std::size_t axis = 0;
    while (axis < ndim && !split_group(boxes, group, axis, groups)) ++axis;
    if (axis < ndim) continue;
    // Interlocked boxes, now sorted along the last axis: sweep along it.
    for (std::size_t i = 0; i < group.size(); ++i) {
      const BoxView& box = boxes[group[i]];
      for (std::size_t j = i + 1; j < group.size(); ++j) {
        if (ndim > 0 && boxes[group[j]].start[ndim - 1] >= box.stop(ndim - 1)) break;
        if (share_a_cell(box, boxes[group[j]])) return std::minmax(group[i], group[j]);
      }
    }
  }
  return std::nullopt;
}

std::string format_tuple(ExtentSpan extents) {
  std::string text = "(";
  for (const u64 extent : extents) text += (text.size() > 1 ? ", " : "") + std::to_string(extent);
  return text + (extents.size() == 1 ? ",)" : ")");
}

}  // namespace bp5
