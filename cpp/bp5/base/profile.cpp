#include "bp5/base/profile.hpp"

#include <algorithm>
#include <utility>

#include "bp5/base/error.hpp"
#include "bp5/base/limits.hpp"

namespace bp5 {
namespace {

// Darshan's bins, each by its largest size.
constexpr std::array<u64, 9> kSizeBins{100,      kKiB,      10 * kKiB,  100 * kKiB, kMiB,
                                       4 * kMiB, 10 * kMiB, 100 * kMiB, 1024 * kMiB};
constexpr std::array<std::string_view, 10> kSizeNames{"0-100",   "100-1K", "1K-10K", "10K-100K",
                                                      "100K-1M", "1M-4M",  "4M-10M", "10M-100M",
                                                      "100M-1G", "1G+"};
constexpr std::array<std::string_view, 6> kActivityNames{"copying", "statistics", "compression",
                                                         "waiting", "metadata",   "writing"};

thread_local Timed* innermost_timed = nullptr;

}  // namespace

void Profile::count_open() {
  if (thread_profile != nullptr) ++thread_profile->opens_;
}

void Profile::count_write(u64 size) {
  if (thread_profile == nullptr) return;
  thread_profile->bytes_ += size;
  ++thread_profile->writes_by_size_[std::ranges::lower_bound(kSizeBins, size) - kSizeBins.begin()];
}

std::string Profile::describe(u64 rank) const {
  std::string seconds;
  for (std::size_t i = 0; i < kActivityNames.size(); ++i) {
    seconds += concat(i > 0 ? ", " : "", '"', kActivityNames[i],
                      "\": ", static_cast<double>(nanoseconds_[i]) / 1e9);
  }
  std::string sizes;
  u64 writes = 0;
  for (std::size_t i = 0; i < kSizeNames.size(); ++i) {
    sizes += concat(i > 0 ? ", " : "", '"', kSizeNames[i], "\": ", writes_by_size_[i].load());
    writes += writes_by_size_[i];
  }
  return concat(R"({"rank": )", rank, R"(, "seconds": {)", seconds, R"(}, "opens": )",
                opens_.load(), R"(, "writes": )", writes, R"(, "bytes": )", bytes_.load(),
                R"(, "write_sizes": {)", sizes, "}}");
}

double Profile::busy_seconds() const {
  u64 total = 0;
  for (const std::atomic<u64>& nanoseconds : nanoseconds_) total += nanoseconds;
  return static_cast<double>(total - nanoseconds_[static_cast<u8>(Activity::waiting)]) / 1e9;
}

void Timed::start() {
  outer_ = std::exchange(innermost_timed, this);
  began_ = Clock::now();
}

void Timed::stop() {
  const Clock::duration whole = Clock::now() - began_;
  profile_->nanoseconds_[static_cast<u8>(activity_)] +=
      std::chrono::nanoseconds(whole - inner_).count();
  innermost_timed = outer_;
  if (outer_ != nullptr) outer_->inner_ += whole;
}

}  // namespace bp5
