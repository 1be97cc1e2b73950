#pragma once

#include <algorithm>
#include <optional>
#include <utility>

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
    if (size > kMostShared / 8) return Allocation(size).take(size);
    if (!shared_ || size > shared_->room.size()) shared_.emplace(next_size(size));
    small_bytes_ += size;
    return shared_->take(size);
  }

 private:
  static constexpr u64 kMostShared = 4 * kHugePage;

  struct Allocation {
    explicit Allocation(u64 size) : room(memory->take(size < kHugePage ? size : size + kHugePage)) {
      if (size < kHugePage) return;
      room = room.subspan(-reinterpret_cast<std::uintptr_t>(room.data()) % kHugePage, size);
      prefer_huge_pages(room);
    }

    std::shared_ptr<std::byte> take(u64 size) {
      return {memory, std::exchange(room, room.subspan(size)).data()};
    }

    std::shared_ptr<Scratch> memory = std::make_shared<Scratch>();
    MutableBytes room;
  };

  /// Grows with use, so that a few small blocks take no huge page.
  u64 next_size(u64 least) const {
    return std::clamp(std::bit_ceil(small_bytes_), std::max<u64>(least, 64 * kKiB), kMostShared);
  }

  std::optional<Allocation> shared_;
  u64 small_bytes_ = 0;
};

}  // namespace bp5
