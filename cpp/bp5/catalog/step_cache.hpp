// The decoded steps that a catalog keeps.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "bp5/base/limits.hpp"

namespace bp5 {

/// Keeps the latest few steps, and large ones that are decoded again and again. Without those,
/// going through the steps once for each variable would cost the square of their number.
template <class Step>
class StepCache {
 public:
  /// Valid until the next `add` or `clear`, as is the result of `add`.
  Step* find(std::size_t number) const {
    for (const auto& [recent, step] : recent_) {
      if (recent == number) return step.get();
    }
    const auto found = large_.find(number);
    return found == large_.end() ? nullptr : found->second.step.get();
  }

  /// `size` is the bytes of its metadata.
  Step& add(std::size_t number, std::unique_ptr<Step> step, u64 size) {
    if (size >= kLargeBytes && size <= kMostKeptBytes - kept_bytes_) {
      if (Large& large = large_[number]; ++large.decodings == kOften) {
        kept_bytes_ += size;
        large.step = std::move(step);
        return *large.step;
      }
    }
    if (recent_.size() == kRecent) recent_.pop_back();
    return *recent_.emplace_front(number, std::move(step)).second;
  }

  void clear() { *this = {}; }

 private:
  static constexpr std::size_t kRecent = 4;
  static constexpr std::size_t kOften = 16;
  static constexpr u64 kLargeBytes = 8 * kKiB;
  static constexpr u64 kMostKeptBytes = 64 * kMiB;

  struct Large {
    std::size_t decodings = 0;
    std::unique_ptr<Step> step;
  };

  std::deque<std::pair<std::size_t, std::unique_ptr<Step>>> recent_;
  std::map<std::size_t, Large> large_;
  u64 kept_bytes_ = 0;
};

}  // namespace bp5
