#pragma once

#include <condition_variable>
#include <mutex>

namespace bp5 {

/// Lets numbered tasks through one at a time, in order.
class Turnstile {
 public:
  template <class Action>
  void pass(std::size_t number, const Action& action) {
    std::unique_lock lock(mutex_);
    turned_.wait(lock, [&] { return next_ == number || is_open_; });
    if (is_open_) return;
    action();
    ++next_;
    turned_.notify_all();
  }

  /// After a failure: nobody waits, and no more actions run.
  void open() {
    const std::scoped_lock lock(mutex_);
    is_open_ = true;
    turned_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable turned_;
  std::size_t next_ = 0;
  bool is_open_ = false;
};

}  // namespace bp5
