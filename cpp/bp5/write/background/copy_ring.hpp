#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// A ring of memory for copies, which are given back in the order in which they were taken. Only
/// the pages that are needed become resident. One thread takes, and another gives back.
class CopyRing {
 public:
  struct Loan {
    std::byte* data = nullptr;
    u64 end = 0;  ///< How much had been taken in all, with this.
  };

  explicit CopyRing(u64 capacity);
  CopyRing(const CopyRing&) = delete;
  CopyRing& operator=(const CopyRing&) = delete;
  ~CopyRing();

  /// Whether `take` can ever succeed, and whether it would not have to wait now.
  bool can_hold(u64 size) const { return size <= capacity_; }
  bool has_room_for(u64 size) const;
  /// Returns after `most` at the latest.
  void await_room_for(u64 size, std::chrono::milliseconds most);

  Loan take(u64 size);
  void give_back(const Loan& loan);
  /// Returns the pages to the system. Requires that all loans are back.
  void trim();

 private:
  /// Where a loan would begin, if there is room for it.
  std::optional<u64> place_for(u64 size) const;

  u64 capacity_;
  std::byte* memory_;
  mutable std::mutex mutex_;
  std::condition_variable returned_;
  u64 taken_ = 0;
  u64 given_back_ = 0;
};

}  // namespace bp5
