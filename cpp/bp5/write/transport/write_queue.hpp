#pragma once

#include <deque>
#include <future>

#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// Every reserved range starts and ends on a multiple of this, which every element size divides.
/// So the bytes up to there are the writer's own.
inline constexpr u64 kRangeUnit = 16;

/// Gathers writes into large requests, of which several wait for the storage side by side. The
/// files must stay open until `finish`. For one thread at a time.
class WriteQueue {
 public:
  explicit WriteQueue(const StorageTraits& traits);
  WriteQueue(const WriteQueue&) = delete;
  WriteQueue& operator=(const WriteQueue&) = delete;
  ~WriteQueue();

  /// Is done with the bytes when it returns. May throw the failure of an earlier write.
  void add(File& file, u64 position, ByteSpan bytes);
  /// Returns, or throws the first failure, once no write is under way.
  void finish();

 private:
  struct Request {
    File* file = nullptr;
    u64 position = 0;
    u64 size = 0;
    Scratch buffer;
    std::future<void> done;  ///< Last, so that it is awaited before the buffer goes.
  };

  bool overlaps_unfinished(const File& file, u64 position, u64 size) const;
  void send();
  void await_oldest();

  StorageTraits traits_;
  std::size_t most_in_flight_;
  int process_;
  Request filling_;
  std::unique_ptr<std::deque<Request>> in_flight_ = std::make_unique<std::deque<Request>>();
  std::vector<Scratch> spare_;
};

}  // namespace bp5
