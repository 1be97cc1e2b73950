#include "bp5/base/convert.hpp"

#include <algorithm>

namespace bp5 {
namespace {

template <class Word, class Swap>
void swap_words(MutableBytes words, Swap swap) {
  for (std::size_t at = 0; at < words.size(); at += sizeof(Word)) {
    store<Word>(&words[at], swap(load<Word>(&words[at])));
  }
}

u32 float_bits_of_half(u32 half) {
  const u32 sign = (half & 0x8000U) << 16U;
  const u32 magnitude = half & 0x7fffU;
  if (magnitude >= 0x7c00U) return sign | 0x7f800000U | magnitude << 13U;  // Infinity or NaN.
  if (magnitude >= 0x0400U) return sign | ((magnitude << 13U) + ((127U - 15U) << 23U));
  return sign | std::bit_cast<u32>(static_cast<float>(magnitude) * 0x1p-24F);  // Subnormal.
}

}  // namespace

void swap_bytes(MutableBytes words, std::size_t width) {
  if (width == 4) {
    swap_words<u32>(words, [](u32 word) { return __builtin_bswap32(word); });
  } else if (width == 8) {
    swap_words<u64>(words, [](u64 word) { return __builtin_bswap64(word); });
  } else {
    for (std::size_t at = 0; at < words.size(); at += width) {
      std::ranges::reverse(words.subspan(at, width));
    }
  }
}

void widen_halves(MutableBytes buffer) {
  for (std::size_t i = buffer.size() / 4; i-- > 0;) {
    store(&buffer[4 * i], float_bits_of_half(load<u16>(&buffer[2 * i])));
  }
}

}  // namespace bp5
