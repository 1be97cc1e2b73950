#include <atomic>

#include "bp5/base/parallel.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(Parallel, RunsEachTaskOnce) {
  for (const std::size_t threads : {std::size_t{1}, std::size_t{5}, usable_processors()}) {
    for (const std::size_t count : {0, 1, 300}) {
      std::vector<int> runs(count);
      parallel_for(count, threads, [&](std::size_t number, std::size_t worker) {
        EXPECT_LT(worker, std::min(threads, count));
        ++runs[number];
      });
      EXPECT_EQ(runs, std::vector<int>(count, 1));
    }
  }
}

TEST(Parallel, StopsAtAnExceptionAndRethrowsIt) {
  for (const std::size_t threads : {1, 4}) {
    std::atomic<std::size_t> started = 0;
    const auto task = [&](std::size_t number, std::size_t) {
      ++started;
      if (number >= 10) fail(Fault::aborted, "task failed");
    };
    EXPECT_FAULT(parallel_for(1000, threads, task), aborted, "task failed");
    EXPECT_LE(started, 10 + threads);
  }
}

}  // namespace
}  // namespace bp5
