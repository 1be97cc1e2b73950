#include "bp5/write/blocks/block_cutting.hpp"

namespace bp5 {

BlockCut::BlockCut(const InputArray& input, const Compressor* compressor, const Variable& variable)
    : shape_(input.view.shape()), piece_(shape_.begin(), shape_.end()) {
  const bool is_joined = variable.kind == Kind::joined;
  if (compressor == nullptr || compressor->codec->has_chunks() || compressor->chunk_size == 0 ||
      input.stored_size() <= compressor->chunk_size ||
      !(is_joined || variable.kind == Kind::global) ||
      (input.source && input.source->encoded_size() > 0)) {
    return;
  }
  const std::size_t ndim = shape_.size();
  const std::size_t cut_axes = is_joined ? 1 : ndim;
  for (std::size_t axis = 0; axis < cut_axes; ++axis) {
    piece_[axis] = std::min(shape_[axis], axis + 3 >= ndim ? compressor->codec->grain : 1);
  }
  const u64 most_cells = compressor->chunk_size / size_of(input.dtype);
  for (std::size_t axis = cut_axes; axis-- > 0;) {
    const u64 grains = std::max<u64>(1, most_cells / volume(piece_));
    piece_[axis] = std::min(shape_[axis], piece_[axis] * grains);
    size_ *= divide_up(shape_[axis], piece_[axis]);
  }
}

Box BlockCut::operator[](u64 number) const {
  Box box{Extents(shape_.size()), piece_};
  for (std::size_t axis = shape_.size(); size_ > 1 && axis-- > 0;) {
    const u64 pieces = divide_up(shape_[axis], piece_[axis]);
    box.start[axis] = number % pieces * piece_[axis];
    box.count[axis] = std::min(piece_[axis], shape_[axis] - box.start[axis]);
    number /= pieces;
  }
  return box;
}

}  // namespace bp5
