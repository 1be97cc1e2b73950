#pragma once

#include <atomic>
#include <utility>

#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// Every reserved range starts and ends on a multiple of this, which every element size divides.
inline constexpr u64 kRangeUnit = 16;

/// A rank's end of a subfile.
class Subfile {
 public:
  explicit Subfile(std::unique_ptr<File> file) : file_(std::move(file)) {}

  File& file() { return *file_; }

  /// From now on, reserves from a counter that the other ranks of this subfile use too.
  void share(std::atomic<u64>& counter) { next_ = &counter; }
  bool is_shared() const { return next_ != &own_next_; }
  /// Sets where the next range starts. With a shared counter, no rank may be writing.
  void seek(u64 position) { *next_ = round_up(position, kRangeUnit); }

  u64 reserve(u64 size) {
    const u64 position = next_->fetch_add(round_up(size, kRangeUnit));
    end_ = position + size;
    return position;
  }

  /// Keeps only `used` bytes of the range that was reserved last.
  void give_back(u64 position, u64 size, u64 used) {
    u64 expected = position + round_up(size, kRangeUnit);
    next_->compare_exchange_strong(expected, position + round_up(used, kRangeUnit));
    end_ = position + used;
  }

  void write(u64 position, ByteSpan bytes, ByteSpan tail = {}) {
    file_->write(position, bytes, tail);
  }

  /// Where this rank's last range since the previous call ends, or 0.
  u64 take_end() { return std::exchange(end_, 0); }

 private:
  std::unique_ptr<File> file_;
  std::atomic<u64> own_next_ = 0;
  std::atomic<u64>* next_ = &own_next_;
  u64 end_ = 0;
};

/// The subfile of each rank. If there are enough, none spans two nodes.
std::vector<u64> assign_subfiles(std::span<const u64> nodes, u64 count);

u64 default_subfile_count(std::span<const u64> nodes, bool is_parallel_file_system);

bool any_subfile_spans_nodes(std::span<const u64> nodes, std::span<const u64> subfiles);

}  // namespace bp5
