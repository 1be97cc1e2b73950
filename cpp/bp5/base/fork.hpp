// What keeps a process safe to fork while other threads are at work.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

namespace bp5 {

enum class ForkPolicy : std::uint8_t {
  wait,
  abandon,  ///< A fork does not wait, so the child must not touch what the mutex guards.
};

/// A fork waits until no thread holds one, so the child finds it free and what it guards whole.
/// Whoever holds one must wait for nothing but I/O and others of its kind.
class ForkSafeMutex {
 public:
  explicit ForkSafeMutex(ForkPolicy policy = ForkPolicy::wait) : policy_(policy) {}

  void lock();
  void unlock();

 private:
  ForkPolicy policy_;
  std::mutex mutex_;
};

/// Whether this thread holds a `ForkSafeMutex`.
bool is_delaying_forks();
/// For a new thread that such a one waits for: it may then lock them although a fork is waiting.
void share_fork_delay();

/// Changes in a forked child, and costs less than `getpid`.
std::uint64_t fork_generation();

/// Returns the descriptor that `open` returns, and keeps it from forked children, which would
/// share its locks. There its number stands for `/dev/null`, and cannot be written to.
int open_private(const std::function<int()>& open);
/// As `close`, for such a descriptor.
int close_private(int descriptor);

}  // namespace bp5
