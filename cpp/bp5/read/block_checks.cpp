#include "bp5/read/block_checks.hpp"

namespace bp5 {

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

std::pair<u64, u64> whole_tiles(const Place& place, u64 offset, u64 size) {
  const u64 tile = place.checksumming.tile_size;
  if (tile == 0) return {};
  const u64 end = offset + size;
  const u64 first = divide_up(offset, tile);
  return {first, std::max(first, end == place.size ? divide_up(end, tile) : end / tile)};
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
  const auto [first, last] = whole_tiles(place, offset, out.size());
  if (first == last) return;
  std::vector<u32> stored(last - first);
  file.read(place.position + place.size + 4 * first, std::as_writable_bytes(std::span(stored)));
  for (u64 tile = first; tile < last; ++tile) {
    const ByteSpan rest = out.subspan(tile * kTileSize - offset);
    const ByteSpan bytes = rest.first(std::min<u64>(kTileSize, rest.size()));
    if (place.checksumming.of_tile(bytes) != stored[tile - first]) {
      fail_checksum(file, array, block, tile);
    }
  }
}

}  // namespace bp5
