// Work in the background.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// Runs the jobs of each key in order, on a thread that lasts while the key has any. So with a
/// dataset as the key, all follows its opening, and its closing follows all. Thread-safe.
/// Its waits, and that of a `Task`, can be interrupted.
class Queue {
 public:
  Queue();

  /// Neither function may throw. Whenever the key has no job, its latest `chore` is repeated until
  /// that returns false or the queue is drained.
  void submit(const std::string& key, std::function<void()> job, std::function<bool()> chore = {});
  /// For the jobs submitted so far, unless one of them is the caller.
  void wait(const std::string& key);
  /// For the jobs of all keys that were submitted so far. Their chores end.
  void drain();

 private:
  struct State;
  std::shared_ptr<State> state_;  ///< The threads share it.
};

/// The outcome of something that was queued. Thread-safe.
class Task {
 public:
  enum class State : u8 { queued, running, done, failed, cancelled };

  /// Runs `work` and keeps what it throws. Returns false if the task was cancelled first.
  bool run(const std::function<void()>& work);
  /// Returns false if it is too late.
  bool cancel();

  State state() const { return state_; }
  bool is_finished() const { return state_ > State::running; }
  void wait() const;
  /// Throws the failure, if there is one.
  void rethrow() const;

  /// Whether the caller has been told of the failure.
  std::atomic<bool> is_seen = false;

 private:
  bool move(State from, State to);

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::atomic<State> state_ = State::queued;
  std::exception_ptr failure_;
};

}  // namespace bp5
