#include "bp5/base/view.hpp"

#include <algorithm>
#include <cstdlib>

namespace bp5 {
namespace {

struct CopyAxis {
  std::ptrdiff_t length = 1;
  std::ptrdiff_t from = 0;
  std::ptrdiff_t to = 0;
};

/// Copies a plane of items of `Size` bytes, or of `size` bytes if that is 0.
template <std::size_t Size>
void copy_plane(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner,
                std::size_t size) {
  const std::size_t bytes = Size > 0 ? Size : size;
  // When transposing, go in strips so narrow that the source's cache lines stay loaded.
  const bool transposing = outer.length > 1 && std::abs(outer.from) < std::abs(inner.from);
  const std::ptrdiff_t strip = transposing ? 8 : inner.length;
  for (std::ptrdiff_t first = 0; first < inner.length; first += strip) {
    const std::ptrdiff_t last = std::min(first + strip, inner.length);
    for (std::ptrdiff_t i = 0; i < outer.length; ++i) {
      for (std::ptrdiff_t j = first; j < last; ++j) {
        std::memcpy(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from, bytes);
      }
    }
  }
}

auto plane_copier(std::size_t item_size) {
  switch (item_size) {
    case 1: return copy_plane<1>;
    case 2: return copy_plane<2>;
    case 4: return copy_plane<4>;
    case 8: return copy_plane<8>;
    case 16: return copy_plane<16>;
    default: return copy_plane<0>;
  }
}

/// The axes of a copy, fastest in the target first, with those that continue each other joined.
std::size_t simplify_axes(const View& from, const MutableView& to, std::span<CopyAxis> axes) {
  std::size_t count = 0;
  for (std::size_t axis = from.ndim; axis-- > 0;) {
    if (from.lengths[axis] == 1) continue;
    axes[count++] = {static_cast<std::ptrdiff_t>(from.lengths[axis]), from.strides[axis],
                     to.strides[axis]};
  }
  std::ranges::sort(axes.first(count), {}, [](const CopyAxis& axis) { return std::abs(axis.to); });
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const CopyAxis axis = std::exchange(axes[i], {});
    CopyAxis* last = kept > 0 ? &axes[kept - 1] : nullptr;
    if (last != nullptr && axis.from == last->from * last->length &&
        axis.to == last->to * last->length) {
      last->length *= axis.length;
    } else {
      axes[kept++] = axis;
    }
  }
  return kept;
}

}  // namespace

Layout Layout::row_major(ExtentSpan shape, std::size_t item_size) {
  Layout layout{item_size, shape.size()};
  u64 stride = item_size;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    layout.lengths[axis] = shape[axis];
    layout.strides[axis] = static_cast<std::ptrdiff_t>(stride);
    stride *= shape[axis];
  }
  return layout;
}

bool Layout::is_row_major() const {
  u64 stride = item_size;
  for (std::size_t axis = ndim; axis-- > 0;) {
    if (lengths[axis] > 1 && strides[axis] != static_cast<std::ptrdiff_t>(stride)) return false;
    stride *= lengths[axis];
  }
  return true;
}

void copy(const View& from, const MutableView& to) {
  if (from.cells() == 0) return;
  std::array<CopyAxis, kMaxDims + 2> storage{};
  std::span<CopyAxis> axes = storage;
  std::size_t count = simplify_axes(from, to, axes);

  std::size_t item_size = from.item_size;
  if (const auto item = static_cast<std::ptrdiff_t>(item_size);
      axes[0].from == item && axes[0].to == item) {
    item_size *= static_cast<std::size_t>(axes[0].length);  // A dense row is one large item.
    axes = axes.subspan(1);
    --count;
  } else if (count > 2) {
    // Pair the target's fastest axis with the source's, and walk the rest in the source's order.
    std::ranges::sort(axes.subspan(1, count - 1), {},
                      [](const CopyAxis& axis) { return std::abs(axis.from); });
  }

  const auto copy_one_plane = plane_copier(item_size);
  std::array<std::ptrdiff_t, kMaxDims> index{};
  std::ptrdiff_t source = 0;
  std::ptrdiff_t target = 0;
  for (std::size_t axis = 0; axis < std::max<std::size_t>(count, 2);) {
    copy_one_plane(from.data + source, to.data + target, axes[1], axes[0], item_size);
    for (axis = 2; axis < count; ++axis) {
      source += axes[axis].from;
      target += axes[axis].to;
      if (++index[axis] < axes[axis].length) break;
      source -= axes[axis].from * axes[axis].length;
      target -= axes[axis].to * axes[axis].length;
      index[axis] = 0;
    }
  }
}

void fill(const MutableView& to, ByteSpan item) {
  View constant{to, item.data()};
  constant.strides = {};
  copy(constant, to);
}

void gather(const View& from, u64 begin, u64 end, std::byte* to) {
  for (const Box& box : boxes_of_range(from.shape(), begin, end)) {
    copy(from.part(box), {Layout::row_major(box.count, from.item_size), to});
    to += volume(box.count) * from.item_size;
  }
}

}  // namespace bp5
