#include "bp5/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "bp5/base/fork.hpp"
#include "bp5/base/interrupt.hpp"

namespace bp5 {

void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t, std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  StopFlag stop;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
      stop.set();
    }
  };
  const auto work = [&](std::size_t worker) {
    attempt([&] {
      for (std::size_t number = next++; number < count; number = next++) task(number, worker);
    });
  };
  std::size_t finished = 0;
  std::condition_variable finishing;
  const bool holds_lock = is_delaying_forks();
  const auto help = [&](std::size_t worker) {
    if (holds_lock) share_fork_delay();
    const InterruptCheck check = stop.check();
    work(worker);
    const std::scoped_lock lock(mutex);
    ++finished;
    finishing.notify_one();
  };
  // Threads live for one call only, so a forked child misses none.
  std::vector<std::thread> helpers;
  helpers.reserve(std::min(threads, count));
  for (std::size_t worker = 1; worker < std::min(threads, count); ++worker) {
    try {
      helpers.emplace_back(help, worker);
    } catch (const std::system_error&) {
      break;  // At the process limit, those that have started do the work.
    }
  }
  work(0);
  attempt([&] {
    if (holds_lock) return;  // An interrupt may run any code.
    std::unique_lock lock(mutex);
    wait_interruptibly(finishing, lock, [&] { return finished == helpers.size(); });
  });
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace bp5
