#include "bp5/read/selection.hpp"

#include <algorithm>

#include "bp5/base/limits.hpp"

namespace bp5 {

u64 Axis::count_below(u64 index) const {
  if (list != nullptr) return std::lower_bound(list, list + count, index) - list;
  return index <= start ? 0 : std::min(count, (index - start - 1) / step + 1);
}

std::optional<Pick> Pick::of(const Selection& selection, ExtentSpan start, ExtentSpan count) {
  const std::size_t ndim = count.size();
  std::array<u64, kMaxDims> first;
  std::array<u64, kMaxDims> picked;
  for (std::size_t axis = 0; axis < ndim; ++axis) {
    first[axis] = selection[axis].count_below(start[axis]);
    picked[axis] = selection[axis].count_below(start[axis] + count[axis]) - first[axis];
    if (picked[axis] == 0) return std::nullopt;
  }
  Pick pick;
  pick.start_ = start;
  pick.count_ = count;
  pick.target_ = {{first.data(), first.data() + ndim}, {picked.data(), picked.data() + ndim}};
  pick.axes_ = selection;
  pick.strides_.resize(ndim);
  u64 stride = 1;
  for (std::size_t axis = ndim; axis-- > 0;) {
    Axis& own = pick.axes_[axis];
    own.start = own[first[axis]];
    own.count = picked[axis];
    if (own.list != nullptr) own.list += first[axis];
    if (own.count == 1) own.step = 1;
    pick.strides_[axis] = stride;
    stride *= count[axis];
  }
  return pick;
}

std::vector<CellRange> Pick::ranges(u64 gap, u64 unit) const {
  // From `outer` on, the axes leave no gap worth skipping, so each index before it gives one range.
  std::size_t outer = axes_.size();
  u64 offset = 0;
  u64 span = 1;
  for (; outer > 0; --outer) {
    const Axis& axis = axes_[outer - 1];
    const u64 stride = strides_[outer - 1];
    if (axis.count > 1 && (axis.list != nullptr || axis.step * stride - span > gap)) break;
    offset += index(outer - 1, 0) * stride;
    span += (axis.count - 1) * axis.step * stride;
  }

  const u64 cells = volume(count_);
  std::vector<CellRange> ranges;
  for (std::array<u64, kMaxDims> at{};;) {
    u64 begin = offset;
    for (std::size_t axis = 0; axis < outer; ++axis)
      begin += index(axis, at[axis]) * strides_[axis];
    CellRange range{begin, begin + span};
    if (unit > 1) range = {begin / unit * unit, std::min(round_up(range.end, unit), cells)};
    if (!ranges.empty() && range.begin <= ranges.back().end + gap) {
      ranges.back().end = range.end;
    } else {
      ranges.push_back(range);
    }
    std::size_t axis = outer;
    while (axis > 0 && ++at[axis - 1] == axes_[axis - 1].count) at[--axis] = 0;
    if (axis == 0) return ranges;
  }
}

u64 Pick::picked_before(u64 cell) const {
  u64 before = 0;
  bool is_picked = true;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    before *= axes_[axis].count;
    if (!is_picked) continue;
    const u64 along = start_[axis] + cell / strides_[axis];
    cell %= strides_[axis];
    const u64 below = axes_[axis].count_below(along);
    before += below;
    is_picked = below < axes_[axis].count && axes_[axis][below] == along;
  }
  return before;
}

std::byte* Pick::direct_target(CellRange range, const MutableView& result) const {
  u64 first = picked_before(range.begin);
  const u64 last = picked_before(range.end) - 1;
  if (last + 1 - first != range.end - range.begin) return nullptr;
  u64 run = 1;
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    const auto dense_stride = static_cast<std::ptrdiff_t>(run * result.item_size);
    if (axes_[axis].count > 1 && result.strides[axis] != dense_stride) break;
    run *= axes_[axis].count;
  }
  if (first / run != last / run) return nullptr;
  std::ptrdiff_t offset = 0;
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    const u64 along = target_.start[axis] + first % axes_[axis].count;
    offset += static_cast<std::ptrdiff_t>(along) * result.strides[axis];
    first /= axes_[axis].count;
  }
  return result.data + offset;
}

void Pick::scatter(CellRange range, const std::byte* cells, const MutableView& result) const {
  const u64 first = picked_before(range.begin);
  const u64 last = picked_before(range.end);
  if (first == last) return;
  constexpr u64 kBeyondAnyCache = 64 * kMiB;
  const bool is_large = result.cells() * result.item_size >= kBeyondAnyCache;
  const MutableView own = result.part(target_);
  for (const Box& box : boxes_of_range(target_.count, first, last)) {
    scatter_box(box, range.begin, cells, own.part(box),
                is_large ? Stores::streamed : Stores::cached);
  }
}

void Pick::scatter_box(const Box& box, u64 first_cell, const std::byte* cells,
                       const MutableView& to, Stores stores) const {
  View from{to};
  u64 cell = 0;
  std::optional<std::size_t> listed;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    cell += index(axis, box.start[axis]) * strides_[axis];
    from.strides[axis] =
        static_cast<std::ptrdiff_t>(axes_[axis].step * strides_[axis] * to.item_size);
    if (axes_[axis].list != nullptr) listed = axis;
  }
  from.data = cells + (cell - first_cell) * to.item_size;
  if (!listed) {
    copy(from, to, stores);
    return;
  }
  const u64* list = axes_[*listed].list + box.start[*listed];
  const std::byte* const origin = from.data;
  MutableView one = to;
  from.lengths[*listed] = one.lengths[*listed] = 1;
  const bool is_single_cell = from.cells() == 1;
  for (u64 i = 0; i < box.count[*listed]; ++i) {
    from.data = origin + (list[i] - list[0]) * strides_[*listed] * to.item_size;
    one.data = to.data + static_cast<std::ptrdiff_t>(i) * to.strides[*listed];
    if (is_single_cell) {
      std::memcpy(one.data, from.data, to.item_size);
    } else {
      copy(from, one);
    }
  }
}

}  // namespace bp5
