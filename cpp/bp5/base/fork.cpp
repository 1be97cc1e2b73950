#include "bp5/base/fork.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <set>
#include <thread>

namespace bp5 {
namespace {

std::mutex fork_gate;  ///< Held during a fork.
std::atomic<std::size_t> threads_delaying_forks = 0;
thread_local std::size_t own_fork_delays = 0;
std::uint64_t forks_so_far = 0;

std::mutex private_descriptors_mutex;
// Never destroyed, since other threads may still work while the process exits.
std::set<int>* const private_descriptors = new std::set<int>;  // NOLINT(bugprone-throwing-*)

void delay_forks() {
  if (own_fork_delays++ > 0) return;
  const std::scoped_lock lock(fork_gate);
  ++threads_delaying_forks;
}

void allow_forks() {
  if (--own_fork_delays == 0) --threads_delaying_forks;
}

struct ForkDelay {
  ForkDelay() { delay_forks(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { allow_forks(); }
};

void before_fork() {
  fork_gate.lock();
  while (threads_delaying_forks > 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

void after_fork_in_parent() { fork_gate.unlock(); }

void after_fork_in_child() {
  ++forks_so_far;
  for (const int descriptor : *private_descriptors) {
    // The number stays taken, or its owner would later close another file. Closing comes first,
    // so that opening cannot fail for want of a number.
    close(descriptor);
    const int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null == descriptor) continue;
    dup2(null, descriptor);
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    close(null);
  }
  fork_gate.unlock();
}

[[maybe_unused]] const int kForkHandlers =
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

void ForkSafeMutex::lock() {
  if (policy_ == ForkPolicy::wait) delay_forks();
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  if (policy_ == ForkPolicy::wait) allow_forks();
}

bool is_delaying_forks() { return own_fork_delays > 0; }

void share_fork_delay() { ++own_fork_delays; }

std::uint64_t fork_generation() { return forks_so_far; }

int open_private(const std::function<int()>& open) {
  const ForkDelay delay;
  const int descriptor = open();
  if (descriptor < 0) return descriptor;
  const std::scoped_lock lock(private_descriptors_mutex);
  private_descriptors->insert(descriptor);
  return descriptor;
}

int close_private(int descriptor) {
  const ForkDelay delay;
  {
    const std::scoped_lock lock(private_descriptors_mutex);
    private_descriptors->erase(descriptor);
  }
  return close(descriptor);
}

}  // namespace bp5
