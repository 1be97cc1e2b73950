#pragma once

#include <map>

#include "bp5/base/fork.hpp"
#include "bp5/catalog/catalog.hpp"
#include "bp5/format/frame.hpp"

namespace bp5 {

/// What it takes to read the chunks of a frame one by one.
struct OpenFrame {
  Frame frame;
  Bytes checksums;
};

/// Keeps open frames, since finding a chunk takes a read for each before it. Thread-safe.
class FrameCache {
 public:
  /// Null if it is not kept.
  std::shared_ptr<const OpenFrame> find(const StoredArray& array, std::size_t block) {
    const std::scoped_lock lock(mutex_);
    const auto found = frames_.find(key_of(array, block));
    return found == frames_.end() ? nullptr : found->second;
  }

  void keep(const StoredArray& array, std::size_t block, std::shared_ptr<const OpenFrame> opened) {
    const u64 size = sizeof(Chunk) * (opened->frame.chunks.size() + 8) + opened->checksums.size();
    const std::scoped_lock lock(mutex_);
    size_ += size;
    if (size_ > kMostBytes) {
      frames_.clear();
      size_ = size;
    }
    frames_[key_of(array, block)] = std::move(opened);
  }

 private:
  static constexpr u64 kMostBytes = 16 * kMiB;
  using Key = std::array<u64, 5>;

  /// It has all that the frame was checked against.
  static Key key_of(const StoredArray& array, std::size_t block) {
    const Place& place = array.places[block];
    return {place.subfile, place.position, place.end(), array.variable.item_size,
            volume(array.count_of(block))};
  }

  ForkSafeMutex mutex_;
  std::map<Key, std::shared_ptr<const OpenFrame>> frames_;
  u64 size_ = 0;
};

}  // namespace bp5
