#include "bp5/base/view.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "bp5/base/processor.hpp"

namespace bp5 {
namespace {

struct CopyAxis {
  std::ptrdiff_t length = 1;
  std::ptrdiff_t from = 0;
  std::ptrdiff_t to = 0;
};

/// Copies rows `outer` of items `inner`, which have `Size` bytes, or `size` bytes if that is 0.
template <std::size_t Size>
void copy_rows(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner,
               std::size_t size) {
  for (std::ptrdiff_t i = 0; i < outer.length; ++i) {
    for (std::ptrdiff_t j = 0; j < inner.length; ++j) {
      std::memcpy(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from,
                  Size > 0 ? Size : size);
    }
  }
}

template <class Item>
struct SixteenBytesOf {
  using Type [[gnu::vector_size(16)]] = Item;
};

/// Transposes a square whose sides have 16 bytes, in vector registers.
template <class Item>
void transpose_square(const std::byte* from, std::ptrdiff_t from_stride, std::byte* to,
                      std::ptrdiff_t to_stride) {
  using Vector = typename SixteenBytesOf<Item>::Type;
  constexpr std::ptrdiff_t kSide = 16 / sizeof(Item);
  Vector columns[kSide];
  for (std::ptrdiff_t j = 0; j < kSide; ++j) std::memcpy(&columns[j], from + j * from_stride, 16);
  const auto store_row = [&](std::ptrdiff_t i, Vector row) {
    std::memcpy(to + i * to_stride, &row, 16);
  };
  if constexpr (kSide == 2) {
    store_row(0, Vector{columns[0][0], columns[1][0]});
    store_row(1, Vector{columns[0][1], columns[1][1]});
  } else {  // Each of these is one instruction.
    const auto low = [](Vector a, Vector b) { return Vector{a[0], b[0], a[1], b[1]}; };
    const auto high = [](Vector a, Vector b) { return Vector{a[2], b[2], a[3], b[3]}; };
    const auto& [a, b, c, d] = columns;
    store_row(0, low(low(a, c), low(b, d)));
    store_row(1, high(low(a, c), low(b, d)));
    store_row(2, low(high(a, c), high(b, d)));
    store_row(3, high(high(a, c), high(b, d)));
  }
}

/// As `copy_rows`, by squares where each side is contiguous along one of the axes.
template <std::size_t Size>
void transpose_rows(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner,
                    std::size_t size) {
  if constexpr (Size == 4 || Size == 8) {
    constexpr std::ptrdiff_t kSide = 16 / Size;
    const bool suits = outer.from == Size && inner.to == Size && inner.length % kSide == 0;
    for (; suits && outer.length >= kSide; outer.length -= kSide) {
      for (std::ptrdiff_t j = 0; j < inner.length; j += kSide) {
        transpose_square<std::conditional_t<Size == 4, u32, u64>>(from + j * inner.from, inner.from,
                                                                  to + j * inner.to, outer.to);
      }
      from += kSide * outer.from;
      to += kSide * outer.to;
    }
  }
  copy_rows<Size>(from, to, outer, inner, size);
}

/// The same for any plane. When transposing, it goes in strips so narrow that the source's cache
/// lines stay loaded.
template <std::size_t Size>
void copy_plane(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner,
                std::size_t size) {
  if (outer.length == 1 || std::abs(outer.from) >= std::abs(inner.from)) {
    copy_rows<Size>(from, to, outer, inner, size);
    return;
  }
  constexpr std::ptrdiff_t kWidth = 8;
  constexpr std::ptrdiff_t kHeight = 512;
  // The processor does not foresee short runs that lie pages apart, so ask for them in advance.
  constexpr std::ptrdiff_t kAhead = 2 * kWidth;
  const bool far_apart = std::abs(inner.from) > kCacheLine;
  const std::ptrdiff_t rows_per_line =
      1 + (kCacheLine - 1) / std::max<std::ptrdiff_t>(std::abs(outer.from), 1);
  for (std::ptrdiff_t top = 0; top < outer.length; top += kHeight) {
    const CopyAxis rows{std::min(kHeight, outer.length - top), outer.from, outer.to};
    const std::byte* source = from + top * outer.from;
    for (std::ptrdiff_t left = 0; left < inner.length; left += kWidth) {
      const std::ptrdiff_t wanted = far_apart ? std::min(left + kAhead + kWidth, inner.length) : 0;
      for (std::ptrdiff_t j = left + kAhead; j < wanted; ++j) {
        const std::byte* run = source + j * inner.from;
        for (std::ptrdiff_t i = 0; i < rows.length; i += rows_per_line)
          __builtin_prefetch(run + i * rows.from, 0, 2);
        __builtin_prefetch(run + (rows.length - 1) * rows.from, 0, 2);
      }
      transpose_rows<Size>(source + left * inner.from, to + top * outer.to + left * inner.to, rows,
                           {std::min(kWidth, inner.length - left), inner.from, inner.to}, size);
    }
  }
}

/// For items of a few cache lines with gaps between them in the target. The processor does not
/// foresee those, and would wait for each line before it stores to it.
void scatter_plane(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner,
                   std::size_t size) {
  constexpr std::ptrdiff_t kAhead = 2;
  for (std::ptrdiff_t i = 0; i < outer.length; ++i) {
    for (std::ptrdiff_t j = 0; j < inner.length; ++j) {
      std::byte* const item = to + i * outer.to + j * inner.to;
      for (std::size_t at = 0; j + kAhead < inner.length && at < size; at += kCacheLine)
        __builtin_prefetch(item + kAhead * inner.to + at, 1);
      std::memcpy(item, from + i * outer.from + j * inner.from, size);
    }
  }
}

void stream_plane(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner,
                  std::size_t size) {
  for (std::ptrdiff_t i = 0; i < outer.length; ++i) {
    for (std::ptrdiff_t j = 0; j < inner.length; ++j)
      stream_bytes(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from, size);
  }
}

auto plane_copier(std::size_t item_size, CopyAxis inner, Stores stores) {
  // Shorter runs would leave too many cache lines half written.
  if (stores == Stores::streamed && item_size >= 8 * kCacheLine) return stream_plane;
  const bool has_gaps = std::cmp_greater(std::abs(inner.to), item_size);
  if (has_gaps && item_size >= 2 * kCacheLine && item_size <= 32 * kCacheLine) return scatter_plane;
  switch (item_size) {
    case 1:
      return copy_plane<1>;
    case 2:
      return copy_plane<2>;
    case 4:
      return copy_plane<4>;
    case 8:
      return copy_plane<8>;
    case 16:
      return copy_plane<16>;
    default:
      return copy_plane<0>;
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

void copy(const View& from, const MutableView& to, Stores stores) {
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

  const auto copy_one_plane = plane_copier(item_size, axes[0], stores);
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
  if (copy_one_plane == stream_plane) end_streaming();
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
