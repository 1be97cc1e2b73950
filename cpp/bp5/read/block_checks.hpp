// Whether the bytes in a subfile are those of a block: by its checksums, or by its head.
#pragma once

#include "bp5/catalog/catalog.hpp"
#include "bp5/storage/plan.hpp"

namespace bp5 {

/// Some writers of BP3 and BP4 recorded wrong offsets, which only the block's own head reveals.
/// The range is empty if there is no room for it.
ByteRange head_of(const StoredArray& array, std::size_t block);
void require_head(const ReadFile& file, const StoredArray& array, std::size_t block, ByteSpan head);

/// The first and the end of the tiles that bytes `[offset, offset + size)` of a block cover whole.
std::pair<u64, u64> whole_tiles(const Place& place, u64 offset, u64 size);
/// Bytes `[offset, offset + size)` of a block with the rest of the tiles that they touch.
std::pair<u64, u64> with_whole_tiles(const Place& place, u64 offset, u64 size);

[[noreturn]] void fail_checksum(const ReadFile& file, const StoredArray& array, std::size_t block,
                                u64 tile);

/// Reads bytes of a block from `offset` on, and verifies the tiles that they cover whole.
void read_verified(const ReadFile& file, const StoredArray& array, std::size_t block, u64 offset,
                   MutableBytes out);

}  // namespace bp5
