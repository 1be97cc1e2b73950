#include "bp5/write/block_writer.hpp"

#include "bp5/base/minmax.hpp"

namespace bp5 {
namespace {

constexpr u64 kWriteSize = 256 * kKiB;

}  // namespace

void BlockWriter::begin_step(Subfile& subfile, const Checksumming& checksumming) {
  subfile_ = &subfile;
  checksumming_ = checksumming;
  buffered_ = 0;
  waiting_.clear();
}

void BlockWriter::write(const Cells& cells, const Variable& variable, Entry& entry) {
  std::optional<MinMax> minmax;
  if (variable.has_minmax && is_ordered(variable.dtype)) minmax.emplace(variable.dtype);
  const auto inspect = [&](ByteSpan piece) {
    if (minmax) minmax->update(piece);
  };
  const u64 size = cells.stored_size();
  if (size == 0) {
    entry.locations.push_back(0);
  } else if (size < kSmallBlock) {
    const MutableBytes block = begin_small(size, entry);
    if (cells.is_as_stored()) {
      std::memcpy(block.data(), cells.view.data, size);
    } else {
      cells.load(0, cells.view.cells(), block.data());
    }
    inspect(block);
    finish_small(block);
  } else {
    write_large(cells, entry, inspect);
  }
  if (!minmax) return;
  minmax->mark_if_only_nan();
  append(entry.minmax, minmax->bounds());
}

MutableBytes BlockWriter::begin_small(u64 size, Entry& entry) {
  if (!has_room_for(size)) flush();
  waiting_.push_back({&entry, entry.locations.size()});
  entry.locations.push_back(buffered_);
  return buffer_.take(kBufferSize + kRangeUnit).subspan(buffered_, size);
}

void BlockWriter::finish_small(MutableBytes block) {
  static_assert(kSmallBlock <= kTileSize, "a small block has one checksum");
  buffered_ += block.size();
  if (checksumming_.tile_size == 0) return;
  store(block.data() + block.size(), checksumming_.of_tile(block));
  buffered_ += sizeof(u32);
}

template <class Inspect>
void BlockWriter::write_large(const Cells& cells, Entry& entry, const Inspect& inspect) {
  CellStream stream(cells, band_);
  u64 position =
      subfile_->reserve(stream.remaining() + checksumming_.size_after(stream.remaining()));
  entry.locations.push_back(position);
  checksummer_.start(checksumming_);
  while (stream.remaining() > 0) {
    // Aligned writes let the page cache use large pages, and never touch one twice.
    const ByteSpan piece = stream.next(kWriteSize - position % kWriteSize);
    checksummer_.update(piece);
    inspect(piece);
    subfile_->file().write(position, piece,
                           stream.remaining() == 0 ? checksummer_.result() : ByteSpan());
    position += piece.size();
  }
}

void BlockWriter::flush() {
  if (buffered_ == 0) return;
  const u64 position = subfile_->reserve(buffered_);
  subfile_->file().write(position, buffer_.take(buffered_));
  for (const auto& [entry, block] : waiting_) entry->locations[block] += position;
  waiting_.clear();
  buffered_ = 0;
}

}  // namespace bp5
