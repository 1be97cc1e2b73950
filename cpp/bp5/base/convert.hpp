#pragma once

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// Reverses the bytes of each `width`-byte word, in place.
void swap_bytes(MutableBytes words, std::size_t width);

/// Turns the float16 values in the first half of `buffer` into float32 values that fill it.
void widen_halves(MutableBytes buffer);

}  // namespace bp5
