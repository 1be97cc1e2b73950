// All that differs between processors. Each fast way has the same result as the plain one.
#pragma once

#include "bp5/base/bytes.hpp"

/// Lets a function use vectors of 32 bytes. Call it only if `has_wide_vectors`.
#if defined(__x86_64__)
#define BP5_WIDE_VECTORS [[gnu::target("avx2")]]
#else
#define BP5_WIDE_VECTORS
#endif

namespace bp5 {

bool has_wide_vectors();

bool has_crc_instruction();
u32 crc32c_by_instruction(ByteSpan bytes, u32 so_far);

// CRC-32C's register holds a polynomial over GF(2) with the coefficient of x^0 in its highest bit.
constexpr u32 times_x(u32 value) { return (value >> 1U) ^ ((value & 1U) != 0 ? 0x82f63b78U : 0U); }

/// As `memcpy`, but without loading the target's cache lines first. `end_streaming` must follow
/// before another thread looks.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t size);
void end_streaming();

}  // namespace bp5
