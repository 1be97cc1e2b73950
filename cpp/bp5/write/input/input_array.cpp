#include "bp5/write/input/input_array.hpp"

#include <algorithm>
#include <cstdlib>

#include "bp5/base/convert.hpp"
#include "bp5/base/profile.hpp"

namespace bp5 {
namespace {

struct Bands {
  u64 first = 0;  ///< It ends where a line does, so that the others do not straddle two.
  u64 other = 0;
};

/// If neighbours in memory are far apart in the file, as in Fortran order, how many cells to load
/// together so that each cache line is fetched once. Otherwise 0.
Bands bands_of(const View& view) {
  constexpr u64 kNeighbourBytes = 128;
  constexpr u64 kLeastBytes = 256 * kKiB;
  constexpr u64 kMostBytes = 16 * kMiB;
  u64 plane = 1;  // The cells between neighbours in memory.
  u64 inner = 1;
  std::ptrdiff_t nearest = PTRDIFF_MAX;
  for (std::size_t axis = view.ndim; axis-- > 0; inner *= view.lengths[axis]) {
    const std::ptrdiff_t distance = std::abs(view.strides[axis]);
    if (view.lengths[axis] > 1 && distance > 0 && distance < nearest) {
      nearest = distance;
      plane = inner;
    }
  }
  if (plane <= 1) return {};
  const u64 plane_bytes = plane * view.item_size;
  const u64 wanted =
      std::max(kNeighbourBytes / view.item_size, divide_up(kLeastBytes, plane_bytes));
  const u64 planes = std::bit_floor(std::min(wanted, kMostBytes / plane_bytes));
  if (planes == 0) return {};
  const u64 passed = reinterpret_cast<std::uintptr_t>(view.data) % kNeighbourBytes / view.item_size;
  return {plane * (planes - passed % planes), plane * planes};
}

}  // namespace

void InputArray::load(u64 begin, u64 end, std::byte* out) const {
  const Timed timed(Activity::copying);
  if (source) {
    const u64 stop = end * size_of(dtype);
    for (u64 at = begin * size_of(dtype); at < stop;) {
      const ByteSpan piece = source->cells_from(at);
      const u64 size = std::min<u64>(piece.size(), stop - at);
      out = std::copy_n(piece.data(), size, out);
      at += size;
    }
    return;
  }
  const u64 count = end - begin;
  if (count > 0 && view.is_row_major()) {
    std::memcpy(out, view.data + begin * view.item_size, count * view.item_size);
  } else {
    gather(view, begin, end, out);
  }
  if (is_big_endian) {
    swap_bytes({out, count * view.item_size}, view.item_size / (is_complex(dtype) ? 2 : 1));
  }
  if (marker == Marker::half && view.item_size == 2) widen_halves({out, count * 4});
}

InputArray InputArray::relocated(const std::byte* bytes) const {
  return {{Layout::row_major(view.shape(), size_of(dtype)), bytes}, dtype, marker};
}

InputStream::InputStream(const InputArray& input, Scratch& scratch)
    : input_(&input), scratch_(&scratch), size_(input.stored_size()) {
  const Bands bands = bands_of(input.view);
  first_band_size_ = bands.first * size_of(input.dtype);
  band_size_ = bands.other * size_of(input.dtype);
  if (input.is_as_stored()) ready_ = {input.view.data, size_};
}

ByteSpan InputStream::next(u64 size) {
  if (ready_.empty() && input_->source) {
    const Timed timed(Activity::copying);
    ready_ = input_->source->cells_from(done_);
    ready_ = ready_.first(std::min<u64>(ready_.size(), remaining()));
  } else if (ready_.empty()) {
    const u64 item_size = size_of(input_->dtype);
    MutableBytes band = scratch_->take(std::min(band_size_ > 0 ? band_size_ : size, remaining()));
    if (done_ == 0 && band_size_ > 0) band = band.first(std::min(first_band_size_, remaining()));
    input_->load(done_ / item_size, (done_ + band.size()) / item_size, band.data());
    ready_ = band;
  }
  const ByteSpan piece = ready_.first(std::min<u64>(size, ready_.size()));
  ready_ = ready_.subspan(piece.size());
  done_ += piece.size();
  return piece;
}

}  // namespace bp5
