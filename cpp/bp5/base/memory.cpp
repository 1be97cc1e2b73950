#include "bp5/base/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "bp5/base/limits.hpp"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace bp5 {

#if defined(__x86_64__)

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

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  std::memcpy(to, from, size);
}

void end_streaming() {}

#endif

void expect_overwrite(MutableBytes bytes) {
  constexpr int kPopulateWrite = 23;  // Of Linux 5.14. Older ones refuse it, which does no harm.
  constexpr u64 kLeast = 64 * kKiB;
  constexpr u64 kHugePage = 2 * kMiB;
  const auto page = static_cast<u64>(sysconf(_SC_PAGESIZE));
  const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
  const auto populate = [&](u64 low, u64 high) {
    low = round_up(low, page);
    if (low + kLeast > high) return;
    std::byte* const first = bytes.data() + (low - begin);
    // A buffer that is used again has its pages, and walking them would only take time.
    unsigned char residence = 0;
    if (mincore(first, page, &residence) == 0 && (residence & 1) != 0) return;
    madvise(first, (high - low) / page * page, kPopulateWrite);
  };
  const u64 end = begin + bytes.size();
  const u64 middle = std::min(round_up(begin, kHugePage), end);
  populate(begin, middle);
  populate(std::max(middle, end / kHugePage * kHugePage), end);
}

}  // namespace bp5
