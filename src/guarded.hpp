#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "bindings.hpp"
#include "bp5/base/fork.hpp"

namespace bp5::python {

/// Lets Python's threads take turns at an object of the core.
template <class T>
class Guarded {
 public:
  explicit Guarded(std::unique_ptr<T> object) : object_(std::move(object)) {}

  /// Call with the GIL, which is released while waiting for the turn and during `action`.
  template <class Action>
  auto use(const Action& action) {
    if (is_inherited()) {
      fail(Fault::bad_value, "a writer belongs to the process that opened it, not to a forked one");
    }
    const bool is_reentered = user_ == std::this_thread::get_id();  // By a signal handler.
    if (is_reentered && !object_->can_be_reentered()) {
      fail(Fault::bad_value, "a writer cannot be used while one of its calls is interrupted");
    }
    const Caller caller(callers_);
    const WithoutGil unlocked;
    if (is_reentered) return action(*object_);
    std::unique_lock lock(mutex_, std::try_to_lock);
    while (!lock && !lock.try_lock_for(kInterruptPause)) heed_interrupts();
    const Turn turn(user_);
    return action(*object_);
  }

  /// Keeps the GIL, which costs less. Returns false if it is not our turn, else what `action` does.
  /// `action` must not call Python.
  template <class Action>
  bool try_use(const Action& action) {
    return callers_ == 0 && !is_inherited() && action(*object_);
  }

  /// A forked child has none of the object's threads, and must leave its files and shared memory
  /// alone.
  bool is_inherited() const { return generation_ != fork_generation(); }

 private:
  struct Caller {
    explicit Caller(std::size_t& among) : count(&among) { ++*count; }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() { --*count; }
    std::size_t* count;
  };

  struct Turn {
    explicit Turn(std::atomic<std::thread::id>& of) : user(&of) {
      *user = std::this_thread::get_id();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { *user = std::thread::id(); }
    std::atomic<std::thread::id>* user;
  };

  std::unique_ptr<T> object_;
  u64 generation_ = fork_generation();
  std::size_t callers_ = 0;  ///< Within `use`. The GIL guards this.
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> user_;
};

}  // namespace bp5::python
