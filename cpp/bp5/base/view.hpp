#pragma once

#include <array>
#include <cstddef>

#include "bp5/base/box.hpp"
#include "bp5/base/limits.hpp"

namespace bp5 {

/// Where the cells of an array lie in memory. Strides are in bytes and may be zero or negative.
struct Layout {
  std::size_t item_size = 0;
  std::size_t ndim = 0;
  std::array<u64, kMaxDims> lengths{};
  std::array<std::ptrdiff_t, kMaxDims> strides{};

  static Layout row_major(ExtentSpan shape, std::size_t item_size);

  ExtentSpan shape() const { return {lengths.data(), ndim}; }
  u64 cells() const { return volume(shape()); }
  bool is_row_major() const;
};

/// A borrowed strided array.
template <class Byte>
struct BasicView : Layout {
  Byte* data = nullptr;

  /// Keeps `count` indices of `axis`, from `first` on and `step` apart.
  void narrow(std::size_t axis, u64 first, u64 count, u64 step = 1) {
    data += static_cast<std::ptrdiff_t>(first) * strides[axis];
    lengths[axis] = count;
    if (count > 1) strides[axis] *= static_cast<std::ptrdiff_t>(step);
  }

  BasicView part(const Box& box) const {
    BasicView result = *this;
    for (std::size_t axis = 0; axis < ndim; ++axis) {
      result.narrow(axis, box.start[axis], box.count[axis]);
    }
    return result;
  }
};

using View = BasicView<const std::byte>;
using MutableView = BasicView<std::byte>;

enum class Stores : u8 {
  cached,
  streamed,  ///< For a target that is too large for the cache anyway.
};

/// Copies between two arrays of equal shape and item size that do not overlap.
void copy(const View& from, const MutableView& to, Stores stores = Stores::cached);

/// Sets every cell to `item`.
void fill(const MutableView& to, ByteSpan item);

/// Copies cells `[begin, end)` of `from`, counted in row-major order, densely into `to`.
void gather(const View& from, u64 begin, u64 end, std::byte* to);

}  // namespace bp5
