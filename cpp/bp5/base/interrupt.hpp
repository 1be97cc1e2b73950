// Giving up a long wait or long work, as after Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

namespace bp5 {

/// How long a thread waits between two looks for an interrupt.
constexpr std::chrono::milliseconds kInterruptPause{50};

/// While it lives, `check` can interrupt the thread that made it, by throwing. They nest.
class InterruptCheck {
 public:
  explicit InterruptCheck(std::function<void()> check);
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;
  ~InterruptCheck();

 private:
  friend void heed_interrupts();

  std::function<void()> check_;
  const InterruptCheck* outer_;
};

/// Runs the checks of this thread. They may run any code, so hold no lock.
void heed_interrupts();
bool can_be_interrupted();

/// As `changed.wait(lock, is_ready)`. It heeds interrupts with `lock` released.
template <class Predicate>
void wait_interruptibly(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                        const Predicate& is_ready) {
  if (!can_be_interrupted()) return changed.wait(lock, is_ready);
  while (!changed.wait_for(lock, kInterruptPause, is_ready)) {
    lock.unlock();
    heed_interrupts();
    lock.lock();
  }
}

/// Lets one thread interrupt others.
class StopFlag {
 public:
  void set() { is_set_ = true; }
  void throw_if_set() const;
  /// Interrupts the calling thread once the flag is set. The flag must outlive it.
  InterruptCheck check() const {
    return InterruptCheck([this] { throw_if_set(); });
  }

 private:
  std::atomic<bool> is_set_ = false;
};

}  // namespace bp5
