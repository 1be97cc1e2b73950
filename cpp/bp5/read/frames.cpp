#include "bp5/read/frames.hpp"

#include "bp5/read/block_checks.hpp"
#include "bp5/storage/file_window.hpp"

namespace bp5 {
namespace {

/// Bytes `[offset, offset + size)` of a block, read with the rest of the tiles that they touch.
ByteSpan read_tiles(const ReadFile& file, const StoredArray& array, std::size_t block, u64 offset,
                    u64 size, Scratch& scratch) {
  const auto [begin, end] = with_whole_tiles(array.places[block], offset, size);
  const MutableBytes bytes = scratch.take(end - begin);
  read_verified(file, array, block, begin, bytes);
  return bytes.subspan(offset - begin, size);
}

/// Undoes the joining of chunks. The offsets count from the beginning of `chunk`.
std::vector<Chunk> parts_of(const Chunk& chunk, ByteSpan stored) {
  if (!chunk.codec->has_chunks()) return {{chunk.codec, 0, chunk.size, 0, chunk.plain_size}};
  const Region bytes(stored, "the chunk");
  Frame parts{chunk.codec};
  for (Cursor cursor(bytes); !cursor.done();) chunk.codec->decode_chunk(bytes, cursor, parts);
  parts.require_plain_size(bytes, chunk.plain_size);
  return std::move(parts.chunks);
}

Error concerning(const Error& error, const StoredArray& array, std::size_t block) {
  return {error.fault(), concat("block ", block, " of ", array.title(), ": ", error.what())};
}

}  // namespace

Frame locate_chunks(const ReadFile& file, const StoredArray& array, std::size_t block,
                    int creator_minor) {
  const Place& place = array.places[block];
  const u64 item_size = array.variable.item_size;
  Scratch scratch;
  read_tiles(file, array, block, 0, std::min<u64>(place.size, 1), scratch);  // Verifies the header.
  const FileWindow window(file, place.position, place.size);
  Frame frame;
  try {
    const FrameContext context{volume(array.count_of(block)) * item_size, creator_minor};
    frame = array.legacy_blocks.empty()
                ? decode_frame(window.region(), context)
                : decode_legacy_frame(window.region(), *array.legacy_blocks[block].operation,
                                      array.variable.dtype, context);
    for (Chunk chunk : std::exchange(frame.chunks, {})) {
      // ADIOS2 cuts a Blosc block of over 2 GiB within an element, so such chunks go together.
      if (chunk.plain_offset % item_size != 0) {
        if (chunk.codec == nullptr || !chunk.codec->has_chunks())
          window.region().refuse("a chunk that begins within an element");
        Chunk& run = frame.chunks.back();
        run.size = chunk.offset + chunk.size - run.offset;
        run.plain_size += chunk.plain_size;
        continue;
      }
      for (const u64 most = round_up(kMiB, item_size);
           chunk.codec == nullptr && chunk.size > most;) {
        frame.chunks.push_back({chunk.codec, chunk.offset, most, chunk.plain_offset, most});
        chunk = {chunk.codec, chunk.offset + most, chunk.size - most, chunk.plain_offset + most,
                 chunk.size - most};
      }
      frame.chunks.push_back(chunk);
    }
  } catch (const Error& error) {
    if (error.fault() == Fault::io) throw;
    throw concerning(error, array, block);
  }
  return frame;
}

void read_chunk(const ReadFile& file, const StoredArray& array, std::size_t block,
                const Frame& frame, const Chunk& chunk, const Decompressor* decompressor,
                std::size_t threads, Scratch& scratch, MutableBytes out) {
  const ByteSpan stored = read_tiles(file, array, block, chunk.offset, chunk.size, scratch);
  if (chunk.codec == nullptr) {
    std::ranges::copy(stored, out.begin());
    return;
  }
  try {
    if (decompressor == nullptr) fail(Fault::unsupported, "this reader has no codecs");
    for (const Chunk& part : parts_of(chunk, stored)) {
      decompressor->decompress(*chunk.codec, frame.field, stored.subspan(part.offset, part.size),
                               out.subspan(part.plain_offset, part.plain_size), threads);
    }
  } catch (const Error& error) {
    const u64 position = array.places[block].position + chunk.offset;
    throw concerning({error.fault(), concat(file.path(), ", byte ", position, ": ", error.what())},
                     array, block);
  }
}

}  // namespace bp5
