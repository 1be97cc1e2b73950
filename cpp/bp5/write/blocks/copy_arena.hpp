#pragma once

#include <algorithm>

#include "bp5/base/limits.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {

/// Memory for the copies of pending blocks. Small ones share an allocation, so that they get huge
/// pages: faults on small pages cost more than the copying.
class CopyArena {
 public:
  /// The memory lives as long as the result, or any other of the same allocation.
  std::shared_ptr<std::byte> take(u64 size) {
    size = round_up(size, kCacheLine);
    if (!latest_ || size > room_.size()) allocate(size > kMostShared / 8 ? size : next_size(size));
    std::shared_ptr<std::byte> taken(latest_, room_.data());
    room_ = room_.subspan(size);
    taken_ += size;
    return taken;
  }

 private:
  static constexpr u64 kMostShared = 4 * kHugePage;

  /// Grows with use, so that a small step takes little.
  u64 next_size(u64 least) const {
    return std::clamp(std::bit_ceil(taken_), std::max<u64>(least, 64 * kKiB), kMostShared);
  }

  void allocate(u64 size) {
    latest_ = std::make_shared<Scratch>();
    room_ = latest_->take(size < kHugePage ? size : size + kHugePage);
    if (size < kHugePage) return;
    room_ = room_.subspan(-reinterpret_cast<std::uintptr_t>(room_.data()) % kHugePage, size);
    prefer_huge_pages(room_);
  }

  std::shared_ptr<Scratch> latest_;
  MutableBytes room_;
  u64 taken_ = 0;
};

}  // namespace bp5
