// Keeps a growing file from filling the page cache.
#pragma once

#include <optional>
#include <utility>

#include "bp5/base/limits.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// Follows the writes to one file. It gives only hints, so the contents never depend on it.
class WriteBehind {
 public:
  /// So much of the end stays cached, for readers that follow.
  static constexpr u64 kKept = 256 * kMiB;
  /// On a slow disk, new work waits for at most this to be taken.
  static constexpr u64 kSlice = 4 * kMiB;

  void note(u64 position, u64 size) {
    // Writes go back only after a step was discarded.
    if (!end_ || position < flushed_)
      unreleased_ = released_once_ = flushed_ = position / kSlice * kSlice;
    end_ = position + size;
  }

  /// Sends the next slice on its way to the disk. False if there is none.
  bool flush_some(File& file) {
    if (flushed_ + kSlice + kKept > end_.value_or(0)) return false;
    file.start_flush(flushed_, kSlice);
    flushed_ += kSlice;
    return true;
  }

  /// Frees the pages that were flushed. Each is tried twice, as it may still have been on its way.
  void release(File& file) {
    if (unreleased_ < flushed_) file.release_cache(unreleased_, flushed_ - unreleased_);
    unreleased_ = std::exchange(released_once_, flushed_);
  }

 private:
  u64 unreleased_ = 0;
  u64 released_once_ = 0;
  u64 flushed_ = 0;
  std::optional<u64> end_;
};

}  // namespace bp5
