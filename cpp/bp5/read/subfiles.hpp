#pragma once

#include <list>

#include "bp5/base/fork.hpp"
#include "bp5/catalog/catalog.hpp"

namespace bp5 {

/// Keeps the most recently used subfiles open, well within the process's limit. Thread-safe.
class SubfileCache {
 public:
  /// Borrows `catalog`.
  explicit SubfileCache(Catalog& catalog);

  /// The subfile of a block, which is checked to reach the block's end.
  std::shared_ptr<const ReadFile> holding(const StoredArray& array, std::size_t block);
  /// The same, but remote storage is not asked for the size, which would cost a round trip.
  std::shared_ptr<const ReadFile> for_reading(const StoredArray& array, std::size_t block);

 private:
  /// It has a lock of its own, so that several subfiles can be opened side by side.
  struct Open {
    Open(u64 subfile, ForkPolicy policy) : number(subfile), mutex(policy) {}

    u64 number;
    ForkSafeMutex mutex;
    std::shared_ptr<const ReadFile> file;
    u64 size = 0;
    u64 revision = 0;  ///< The catalog's, when `size` was taken.
  };

  std::shared_ptr<Open> entry_for(u64 number);

  Catalog* catalog_;
  std::size_t capacity_;
  ForkSafeMutex mutex_;
  std::list<std::shared_ptr<Open>> open_;
};

}  // namespace bp5
