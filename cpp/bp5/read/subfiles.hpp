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
  std::shared_ptr<const File> holding(const StoredArray& array, std::size_t block);

 private:
  struct Open {
    u64 number = 0;
    std::shared_ptr<const File> file;
    u64 size = 0;
  };

  Catalog* catalog_;
  std::size_t capacity_;
  ForkSafeMutex mutex_;
  std::list<Open> open_;
};

/// Some writers of BP3 and BP4 recorded wrong offsets, which only the block's own head reveals.
void require_in_place(const File& file, const StoredArray& array, std::size_t block);

/// Reads bytes of a block from `offset` on, and verifies the tiles that they cover whole.
void read_verified(const File& file, const StoredArray& array, std::size_t block, u64 offset,
                   MutableBytes out);

}  // namespace bp5
