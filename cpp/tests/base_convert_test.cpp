#include <cmath>

#include "bp5/base/convert.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(Convert, SwapsWordsOfEachWidth) {
  for (const auto& [width, expected] : {std::pair{1, "0123456789abcdef"},
                                        {2, "1032547698badcfe"},
                                        {4, "32107654ba98fedc"},
                                        {8, "76543210fedcba98"},
                                        {16, "fedcba9876543210"}}) {
    Bytes words = copy_of(bytes_of("0123456789abcdef"));
    swap_bytes(words, width);
    EXPECT_EQ(text_of(words), expected);
  }
}

TEST(Convert, WidensEveryHalf) {
  constexpr std::size_t kHalves = 65536;
  Bytes buffer(4 * kHalves);
  for (std::size_t half = 0; half < kHalves; ++half)
    store(&buffer[2 * half], static_cast<u16>(half));
  widen_halves(buffer);
  for (std::size_t half = 0; half < kHalves; ++half) {
    const int exponent = static_cast<int>(half >> 10U & 31U);
    const auto fraction = static_cast<float>(half & 1023U);
    float magnitude = std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 0) magnitude = std::ldexp(fraction, -24);
    if (exponent == 31) magnitude = INFINITY;
    u32 expected = std::bit_cast<u32>(half >= 0x8000 ? -magnitude : magnitude);
    if (exponent == 31) expected |= (half & 1023U) << 13U;  // A NaN keeps its payload.
    ASSERT_EQ(load<u32>(&buffer[4 * half]), expected) << half;
  }
}

}  // namespace
}  // namespace bp5
