#include <atomic>

#include "bp5/base/interrupt.hpp"
#include "bp5/base/parallel.hpp"
#include "bp5/base/queue.hpp"
#include "bp5/base/system.hpp"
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

TEST(Parallel, AnInterruptReachesTheOtherThreads) {
  Task has_begun;
  const Task endless;
  const InterruptCheck check([&] {
    if (has_begun.is_finished()) fail(Fault::bad_value, "Ctrl-C");
  });
  const auto task = [&](std::size_t, std::size_t worker) {
    if (worker == 0) return has_begun.wait();
    has_begun.cancel();
    endless.wait();
  };
  EXPECT_FAULT(parallel_for(2, 2, task), bad_value, "Ctrl-C");
}

}  // namespace
}  // namespace bp5
