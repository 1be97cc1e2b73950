// Where a rank's time goes. Code marks its activities with `Timed`, which costs next to nothing
// unless its thread is within a `Profiling` scope.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <string>

#include "bp5/base/bytes.hpp"

namespace bp5 {

enum class Activity : u8 { copying, statistics, compression, waiting, metadata, writing };

/// Thread-safe. The times of several threads add up.
class Profile {
 public:
  /// That of this thread, or null.
  static Profile* current() { return thread_profile; }
  static void count_open();
  static void count_write(u64 size);

  /// A JSON object.
  std::string describe(u64 rank) const;
  /// In all activities but waiting.
  double busy_seconds() const;

 private:
  friend class Profiling;
  friend class Timed;

  static inline thread_local Profile* thread_profile = nullptr;

  std::array<std::atomic<u64>, 6> nanoseconds_{};
  std::atomic<u64> opens_ = 0;
  std::atomic<u64> bytes_ = 0;
  std::array<std::atomic<u64>, 10> writes_by_size_{};
};

/// Charges this thread's activities to `profile`, which it borrows and which may be null.
class Profiling {
 public:
  explicit Profiling(Profile* profile) : outer_(Profile::thread_profile) {
    Profile::thread_profile = profile;
  }
  Profiling(const Profiling&) = delete;
  Profiling& operator=(const Profiling&) = delete;
  ~Profiling() { Profile::thread_profile = outer_; }

 private:
  Profile* outer_;
};

/// Charges the time of its scope to an activity, less that of any `Timed` within it.
class Timed {
 public:
  explicit Timed(Activity activity) : profile_(Profile::current()), activity_(activity) {
    if (profile_ != nullptr) start();
  }
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed() {
    if (profile_ != nullptr) stop();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void start();
  void stop();

  Profile* profile_;
  Activity activity_;
  Timed* outer_ = nullptr;
  Clock::time_point began_;
  Clock::duration inner_{};
};

}  // namespace bp5
