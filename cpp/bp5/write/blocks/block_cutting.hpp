#pragma once

#include "bp5/format/codec.hpp"
#include "bp5/format/variable.hpp"
#include "bp5/write/input/input_array.hpp"

namespace bp5 {

/// The blocks in which an array is stored, in order: several if its compressor has a `chunk_size`
/// but no chunks. They fill the last axes first, and those of a joined array have whole rows.
class BlockCut {
 public:
  BlockCut(const InputArray& input, const Compressor* compressor, const Variable& variable);

  u64 size() const { return size_; }
  Box operator[](u64 number) const;

 private:
  ExtentSpan shape_;
  Extents piece_;
  u64 size_ = 1;
};

}  // namespace bp5
