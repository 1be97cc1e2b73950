#include "bp5/base/processor.hpp"

#include <algorithm>
#include <cstdint>

#include "bp5/base/system.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace bp5 {

#if defined(__x86_64__)

namespace {

constexpr u32 x_to_the(std::size_t power) {
  u32 value = 0x80000000U;
  for (std::size_t i = 0; i < power; ++i) value = times_x(value);
  return value;
}

/// The register after `Distance` more zero bytes. Multiplying and reducing add x^33 themselves.
template <std::size_t Distance>
[[gnu::target("sse4.2,crc32,pclmul")]] u64 skip_zeros(u64 crc) {
  constexpr u32 kFactor = x_to_the(8 * Distance - 33);
  const __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<long long>(crc)),
                                               _mm_cvtsi32_si128(static_cast<int>(kFactor)), 0);
  return _mm_crc32_u64(0, static_cast<u64>(_mm_cvtsi128_si64(product)));
}

/// Runs `Lanes` stretches of `Length` bytes side by side: the instruction has a latency of three,
/// and some processors start more than one per cycle.
template <std::size_t Lanes, std::size_t Length>
[[gnu::target("sse4.2,crc32,pclmul")]] u64 crc_in_lanes(ByteSpan& bytes, u64 crc) {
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

}  // namespace

bool has_wide_vectors() { return __builtin_cpu_supports("avx2"); }

bool has_crc_instruction() {
  return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul");
}

[[gnu::target("sse4.2,crc32,pclmul")]] u32 crc32c_by_instruction(ByteSpan bytes, u32 so_far) {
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

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  constexpr std::size_t kWidth = sizeof(__m128i);
  std::size_t at = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % kWidth);
  if (at > 0) std::memcpy(to, from, at);
  for (; at + kWidth <= size; at += kWidth) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  if (at < size) std::memcpy(to + at, from + at, size - at);
}

void end_streaming() { _mm_sfence(); }

#else

bool has_wide_vectors() { return false; }

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  std::memcpy(to, from, size);
}

void end_streaming() {}

#if defined(__aarch64__)

bool has_crc_instruction() {
  static const bool has_it = has_arm_crc();
  return has_it;
}

// In assembly, since compilers disagree on how one function may use an extension.
u32 crc32c_by_instruction(ByteSpan bytes, u32 so_far) {
  u32 crc = ~so_far;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    asm(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(load<u64>(bytes.data())));
  }
  for (const std::byte byte : bytes) {
    asm(".arch_extension crc\ncrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(static_cast<u32>(byte)));
  }
  return ~crc;
}

#else

bool has_crc_instruction() { return false; }
u32 crc32c_by_instruction(ByteSpan /*bytes*/, u32 /*so_far*/) { std::abort(); }

#endif
#endif

}  // namespace bp5
