#pragma once

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// Faults in, with one call, the small pages of memory that is about to be overwritten. What huge
/// pages could cover is left to the threads that fill it.
void expect_overwrite(MutableBytes bytes);

}  // namespace bp5
