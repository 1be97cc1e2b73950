// Faster ways to fill fresh memory. Each has the same result as the plain one.
#pragma once

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// As `memcpy`, but without loading the target's cache lines first. `end_streaming` must follow
/// before another thread looks.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t size);
void end_streaming();

/// Faults in, with one call, the small pages of memory that is about to be overwritten. What huge
/// pages could cover is left to the threads that fill it.
void expect_overwrite(MutableBytes bytes);

}  // namespace bp5
