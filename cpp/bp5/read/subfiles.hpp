#pragma once

#include <list>

#include "bp5/base/fork.hpp"
#include "bp5/catalog/catalog.hpp"
#include "bp5/storage/plan.hpp"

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

/// Some writers of BP3 and BP4 recorded wrong offsets, which only the block's own head reveals.
/// The range is empty if there is no room for it.
ByteRange head_of(const StoredArray& array, std::size_t block);
void require_head(const ReadFile& file, const StoredArray& array, std::size_t block, ByteSpan head);

/// Bytes `[offset, offset + size)` of a block with the rest of the tiles that they touch.
std::pair<u64, u64> with_whole_tiles(const Place& place, u64 offset, u64 size);

[[noreturn]] void fail_checksum(const ReadFile& file, const StoredArray& array, std::size_t block,
                                u64 tile);

/// Reads bytes of a block from `offset` on, and verifies the tiles that they cover whole.
void read_verified(const ReadFile& file, const StoredArray& array, std::size_t block, u64 offset,
                   MutableBytes out);

}  // namespace bp5
