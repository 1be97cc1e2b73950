#pragma once

#include <cstddef>
#include <functional>

namespace bp5 {

/// Calls `task(number, worker)` for each number below `count`, on at most `threads` threads, of
/// which the caller's is worker 0. Numbers start in order. After an exception no more start, the
/// other threads are interrupted, and the first exception is rethrown.
void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t, std::size_t)>& task);

}  // namespace bp5
