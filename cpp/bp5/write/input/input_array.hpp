#pragma once

#include "bp5/base/view.hpp"
#include "bp5/format/marker.hpp"
#include "bp5/write/input/array_source.hpp"

namespace bp5 {

/// A caller's array, borrowed, and how its cells become stored elements.
struct InputArray {
  View view;
  DType dtype = DType::float64;  ///< As stored.
  Marker marker = Marker::none;
  bool is_big_endian = false;
  std::shared_ptr<ArraySource> source;  ///< If set, `view` only tells the shape.

  u64 stored_size() const { return view.cells() * size_of(dtype); }
  /// Whether the caller's memory holds the very bytes to be stored.
  bool is_as_stored() const {
    return !source && !is_big_endian && view.item_size == size_of(dtype) && view.is_row_major();
  }

  /// Writes the stored form of cells `[begin, end)`, counted in row-major order, to `out`.
  void load(u64 begin, u64 end, std::byte* out) const;
  /// The same cells in stored form at `bytes`.
  InputArray relocated(const std::byte* bytes) const;
};

/// Hands out the stored form of `input` from front to back, with no copy where none is needed.
class InputStream {
 public:
  /// Borrows both.
  InputStream(const InputArray& input, Scratch& scratch);

  u64 remaining() const { return size_ - done_; }
  /// At least one element and at most `size` bytes, a multiple of the element's size. Valid until
  /// the next call.
  ByteSpan next(u64 size);

 private:
  const InputArray* input_;
  Scratch* scratch_;
  u64 size_;
  u64 first_band_size_ = 0;
  u64 band_size_ = 0;
  u64 done_ = 0;
  ByteSpan ready_;
};

}  // namespace bp5
