#include "bp5/read/subfiles.hpp"

#include <sys/resource.h>

namespace bp5 {

SubfileCache::SubfileCache(Catalog& catalog) : catalog_(&catalog) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  capacity_ = std::clamp<std::size_t>(limit.rlim_cur / 8, 1, 32);
}

std::shared_ptr<const File> SubfileCache::holding(const StoredArray& array, std::size_t block) {
  const Place& place = array.places[block];
  if (place.position == kNoLocation) {
    fail(Fault::unsupported, array.title(), " has no stored values: it is derived from others");
  }
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(open_, place.subfile, &Open::number);
      found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
  } else {
    if (open_.size() == capacity_) open_.pop_back();
    open_.push_front({place.subfile, catalog_->open_subfile(place.subfile)});
  }
  Open& subfile = open_.front();
  if (subfile.size < place.end()) subfile.size = subfile.file->size();
  if (subfile.size < place.end()) {
    fail(Fault::damaged, subfile.file->path(), " is cut short: it has ", subfile.size,
         " bytes, but block ", block, " of ", array.title(), " ends at byte ", place.end());
  }
  return subfile.file;
}

void require_in_place(const File& file, const StoredArray& array, std::size_t block) {
  if (array.legacy_blocks.empty()) return;
  const u64 position = array.legacy_blocks[block].head_position;
  const auto& [tag, name] = array.block_head;
  Bytes head(tag.size() + kBlockHeadGap + name.size());
  if (position + head.size() <= array.places[block].position) {
    file.read(position, head);
    if (text_of(head).starts_with(tag) && text_of(head).ends_with(name)) return;
  }
  fail(Fault::damaged, file.path(), ", byte ", position, ": block ", block, " of ", array.title(),
       " is not where the index says");
}

void read_verified(const File& file, const StoredArray& array, std::size_t block, u64 offset,
                   MutableBytes out) {
  const Place& place = array.places[block];
  file.read(place.position + offset, out);
  const u64 tile_size = place.checksumming.tile_size;
  if (tile_size == 0) return;
  const u64 end = offset + out.size();
  const u64 first = divide_up(offset, tile_size);
  const u64 last = end == place.size ? divide_up(end, tile_size) : end / tile_size;
  if (first >= last) return;
  std::vector<u32> stored(last - first);
  file.read(place.position + place.size + 4 * first, std::as_writable_bytes(std::span(stored)));
  for (u64 tile = first; tile < last; ++tile) {
    const u64 at = tile * tile_size;
    const ByteSpan bytes = out.subspan(at - offset, std::min(tile_size, end - at));
    if (place.checksumming.of_tile(bytes) != stored[tile - first]) {
      fail(Fault::damaged, file.path(), ", byte ", place.position + at,
           ": checksum mismatch in block ", block, " of ", array.title());
    }
  }
}

}  // namespace bp5
