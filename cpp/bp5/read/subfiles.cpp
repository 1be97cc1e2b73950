#include "bp5/read/subfiles.hpp"

#include <sys/resource.h>

namespace bp5 {

SubfileCache::SubfileCache(Catalog& catalog) : catalog_(&catalog) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  capacity_ = std::clamp<std::size_t>(limit.rlim_cur / 8, 1, 32);
}

std::shared_ptr<SubfileCache::Open> SubfileCache::entry_for(u64 number) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(open_, number, &Open::number); found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
  } else {
    if (open_.size() == capacity_) open_.pop_back();
    open_.push_front(std::make_shared<Open>(number, catalog_->traits().fork_policy()));
  }
  return open_.front();
}

std::shared_ptr<const ReadFile> SubfileCache::holding(const StoredArray& array, std::size_t block) {
  const Place& place = array.places[block];
  if (place.position == kNoLocation) {
    fail(Fault::unsupported, array.title(), " has no stored values: it is derived from others");
  }
  const std::shared_ptr<Open> entry = entry_for(place.subfile);
  Open& subfile = *entry;
  const std::scoped_lock lock(subfile.mutex);
  if (!subfile.file) subfile.file = catalog_->open_subfile(place.subfile);
  const u64 revision = catalog_->revision();
  if (subfile.size < place.end() || subfile.revision != revision) {
    subfile.size = subfile.file->size();
    subfile.revision = revision;
  }
  if (subfile.size < place.end()) {
    fail(Fault::damaged, subfile.file->path(), " is cut short: it has ", subfile.size,
         " bytes, but block ", block, " of ", array.title(), " ends at byte ", place.end());
  }
  return subfile.file;
}

std::shared_ptr<const ReadFile> SubfileCache::for_reading(const StoredArray& array,
                                                          std::size_t block) {
  const Place& place = array.places[block];
  if (!catalog_->traits().is_remote() || place.position == kNoLocation)
    return holding(array, block);
  return catalog_->open_subfile(place.subfile);
}

ByteRange head_of(const StoredArray& array, std::size_t block) {
  const Place& place = array.places[block];
  const auto& [tag, name] = array.block_head;
  const ByteRange head{place.subfile, array.legacy_blocks[block].head_position,
                       tag.size() + kBlockHeadGap + name.size()};
  const bool fits = head.position <= place.position && head.size <= place.position - head.position;
  return fits ? head : ByteRange{place.subfile, place.position, 0};
}

void require_head(const ReadFile& file, const StoredArray& array, std::size_t block,
                  ByteSpan head) {
  const auto& [tag, name] = array.block_head;
  if (!head.empty() && text_of(head).starts_with(tag) && text_of(head).ends_with(name)) return;
  const u64 position = array.legacy_blocks[block].head_position;
  fail(Fault::damaged, file.path(), ", byte ", position, ": block ", block, " of ", array.title(),
       " is not where the index says");
}

std::pair<u64, u64> with_whole_tiles(const Place& place, u64 offset, u64 size) {
  const u64 unit = std::max<u64>(place.checksumming.tile_size, 1);
  return {offset / unit * unit, std::min(round_up(offset + size, unit), place.size)};
}

void fail_checksum(const ReadFile& file, const StoredArray& array, std::size_t block, u64 tile) {
  fail(Fault::damaged, file.path(), ", byte ", array.places[block].position + tile * kTileSize,
       ": checksum mismatch in block ", block, " of ", array.title());
}

void read_verified(const ReadFile& file, const StoredArray& array, std::size_t block, u64 offset,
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
      fail_checksum(file, array, block, tile);
    }
  }
}

}  // namespace bp5
