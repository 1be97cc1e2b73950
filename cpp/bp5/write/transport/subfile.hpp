#pragma once

#include <atomic>
#include <utility>

#include "bp5/write/transport/transport.hpp"

namespace bp5 {

/// A rank's end of a subfile.
class Subfile {
 public:
  /// Borrows `transport`.
  Subfile(Transport& transport, u64 number, u64 alignment)
      : transport_(&transport), number_(number), alignment_(round_up(alignment, kRangeUnit)) {}

  u64 number() const { return number_; }
  void move_to(u64 number) { number_ = number; }

  /// From now on, reserves from a counter that the other ranks of this subfile use too.
  void share(std::atomic<u64>& counter) { next_ = &counter; }
  bool is_shared() const { return next_ != &own_next_; }
  /// Sets where the next range starts. With a shared counter, no rank may be writing.
  void seek(u64 position) { *next_ = round_up(position, kRangeUnit); }

  /// What the start of a large block of `size` bytes is a multiple of.
  u64 alignment_for(u64 size) const {
    return alignment_ > 0 && size >= alignment_ ? alignment_ : kRangeUnit;
  }

  u64 reserve(u64 size, u64 alignment = kRangeUnit) {
    u64 next = *next_;
    u64 position = 0;
    do {
      position = round_up(next, alignment);
    } while (!next_->compare_exchange_weak(next, position + round_up(size, kRangeUnit)));
    end_ = position + size;
    return position;
  }

  /// Keeps only `used` bytes of the range that was reserved last.
  void give_back(u64 position, u64 size, u64 used) {
    u64 expected = position + round_up(size, kRangeUnit);
    next_->compare_exchange_strong(expected, position + round_up(used, kRangeUnit));
    end_ = position + used;
  }

  void expect(u64 position, u64 size) { transport_->expect(number_, position, size); }

  void write(u64 position, ByteSpan bytes, ByteSpan tail = {}) {
    transport_->write(number_, position, bytes, tail);
  }

  bool is_better_in_place(u64 size) const { return transport_->is_better_in_place(size); }
  void write_in_place(u64 position, ByteSpan bytes, const std::function<void()>& meanwhile) {
    transport_->write_in_place(number_, position, bytes, meanwhile);
  }

  /// Where this rank's last range since the previous call ends, or 0.
  u64 take_end() { return std::exchange(end_, 0); }

 private:
  Transport* transport_;
  u64 number_;
  u64 alignment_;
  std::atomic<u64> own_next_ = 0;
  std::atomic<u64>* next_ = &own_next_;
  u64 end_ = 0;
};

}  // namespace bp5
