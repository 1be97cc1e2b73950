#include "bp5/base/crc32c.hpp"

#include <array>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#endif

namespace bp5 {
namespace {

// A register holds a polynomial over GF(2) with the coefficient of x^0 in its highest bit.
constexpr u32 times_x(u32 value) { return (value >> 1U) ^ ((value & 1U) != 0 ? 0x82f63b78U : 0U); }

/// Entry `[k][b]` is the effect of byte `b` followed by `k` more bytes.
constexpr auto kCrcTables = [] {
  std::array<std::array<u32, 256>, 8> tables{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 value = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) value = times_x(value);
      table[byte] = value;
    }
  }
  return tables;
}();

#if defined(__x86_64__)

constexpr u32 x_to_the(std::size_t power) {
  u32 value = 0x80000000U;
  for (std::size_t i = 0; i < power; ++i) value = times_x(value);
  return value;
}

/// The register after `Distance` more zero bytes. Multiplying and reducing add x^33 themselves.
template <std::size_t Distance>
[[gnu::target("sse4.2,pclmul")]] u64 skip_zeros(u64 crc) {
  constexpr u32 kFactor = x_to_the(8 * Distance - 33);
  const __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<long long>(crc)),
                                               _mm_cvtsi32_si128(static_cast<int>(kFactor)), 0);
  return _mm_crc32_u64(0, static_cast<u64>(_mm_cvtsi128_si64(product)));
}

/// Runs `Lanes` stretches of `Length` bytes side by side: the instruction has a latency of three,
/// and some processors start more than one per cycle.
template <std::size_t Lanes, std::size_t Length>
[[gnu::target("sse4.2,pclmul")]] u64 crc_in_lanes(ByteSpan& bytes, u64 crc) {
  for (; bytes.size() >= Lanes * Length; bytes = bytes.subspan(Lanes * Length)) {
    u64 lanes[Lanes] = {};
    for (const std::byte* at = bytes.data(); at < bytes.data() + Length; at += 8) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Lanes; ++i) {
        lanes[i] = _mm_crc32_u64(lanes[i], load<u64>(at + i * Length));
      }
    }
    for (const u64 lane : lanes) crc = skip_zeros<Length>(crc) ^ lane;
  }
  return crc;
}

[[gnu::target("sse4.2,pclmul")]] u32 crc32c_x86(ByteSpan bytes, u32 so_far) {
  u64 wide = crc_in_lanes<6, 1360>(bytes, ~so_far);
  wide = crc_in_lanes<6, 168>(bytes, wide);
  wide = crc_in_lanes<3, 80>(bytes, wide);
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    wide = _mm_crc32_u64(wide, load<u64>(bytes.data()));
  }
  auto crc = static_cast<u32>(wide);
  for (const std::byte byte : bytes) crc = _mm_crc32_u8(crc, static_cast<u8>(byte));
  return ~crc;
}

#endif

}  // namespace

u32 crc32c_portable(ByteSpan bytes, u32 so_far) {
  u32 crc = ~so_far;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const u64 word = load<u64>(bytes.data()) ^ crc;
    crc = 0;
    for (std::size_t i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 0xffU];
  }
  for (const std::byte byte : bytes) {
    crc = (crc >> 8U) ^ kCrcTables[0][(crc ^ static_cast<u32>(byte)) & 0xffU];
  }
  return ~crc;
}

u32 crc32c(ByteSpan bytes, u32 so_far) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul")) {
    return crc32c_x86(bytes, so_far);
  }
#elif defined(__ARM_FEATURE_CRC32)
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    so_far = ~__crc32cd(~so_far, load<u64>(bytes.data()));
  }
#endif
  return crc32c_portable(bytes, so_far);
}

}  // namespace bp5
