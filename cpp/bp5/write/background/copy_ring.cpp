#include "bp5/write/background/copy_ring.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "bp5/base/limits.hpp"
#include "bp5/base/profile.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {
namespace {

/// The least loan stands for the record of its put, so that tiny puts cannot pile up for ever.
constexpr u64 kLeastLoan = kKiB;

u64 loan_size(u64 size) { return round_up(std::max(size, kLeastLoan), kCacheLine); }

}  // namespace

CopyRing::CopyRing(u64 capacity) : capacity_(loan_size(capacity)) {
  void* const mapped = mmap(nullptr, capacity_, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  memory_ = static_cast<std::byte*>(mapped);
  prefer_huge_pages({memory_, capacity_});  // Faults on small pages cost more than the copy.
}

CopyRing::~CopyRing() { munmap(memory_, capacity_); }

std::optional<u64> CopyRing::place_for(u64 size) const {
  const u64 next_lap = round_up(taken_, capacity_);
  if (taken_ == given_back_) return next_lap;
  const u64 begin = taken_ + size <= next_lap ? taken_ : next_lap;
  return begin + size - given_back_ <= capacity_ ? std::optional(begin) : std::nullopt;
}

bool CopyRing::has_room_for(u64 size) const {
  const std::scoped_lock lock(mutex_);
  return place_for(loan_size(size)).has_value();
}

void CopyRing::await_room_for(u64 size, std::chrono::milliseconds most) {
  const Timed timed(Activity::waiting);
  std::unique_lock lock(mutex_);
  returned_.wait_for(lock, most, [&] { return place_for(loan_size(size)).has_value(); });
}

CopyRing::Loan CopyRing::take(u64 size) {
  const Timed timed(Activity::waiting);
  std::unique_lock lock(mutex_);
  std::optional<u64> begin;
  while (!(begin = place_for(loan_size(size)))) returned_.wait(lock);
  if (taken_ == given_back_) given_back_ = *begin;
  taken_ = *begin + loan_size(size);
  return {memory_ + *begin % capacity_, taken_};
}

void CopyRing::give_back(const Loan& loan) {
  const std::scoped_lock lock(mutex_);
  given_back_ = loan.end;
  returned_.notify_one();
}

void CopyRing::trim() { discard_pages({memory_, capacity_}); }

}  // namespace bp5
