#include "bp5/write/blocks/block_writer.hpp"

#include "bp5/base/parallel.hpp"
#include "bp5/base/turnstile.hpp"

namespace bp5 {
namespace {

constexpr u64 kWriteSize = 256 * kKiB;
constexpr u64 kSizeWorthAnnouncing = kMiB;

/// Runs `store` with a `MinMax` to update, or with null if the variable has no bounds.
template <class Store>
void with_bounds(const InputArray& input, const Variable& variable, Bytes& bounds,
                 const Store& store) {
  if (!variable.has_minmax || !is_ordered(variable.dtype)) return store(nullptr);
  MinMax minmax(variable.dtype);
  const bool source_has_bounds = input.source && input.source->has_bounds();
  store(source_has_bounds ? nullptr : &minmax);
  if (source_has_bounds) minmax.update(input.source->bounds());
  minmax.mark_if_only_nan();
  append(bounds, minmax.bounds());
}

Bytes frame_of(const InputArray& input, const Compressor* compressor, const Variable& variable,
               Framer& framer, Bytes& bounds) {
  struct MemorySink final : FrameSink {
    void append(ByteSpan bytes) override { bp5::append(frame, bytes); }
    void restart() override { frame.clear(); }
    Bytes frame;
  } sink;
  with_bounds(input, variable, bounds,
              [&](MinMax* minmax) { framer.encode(input, compressor, minmax, sink); });
  return std::move(sink.frame);
}

}  // namespace

/// A frame's length is not known in advance. A short one is collected first. A long one reserves
/// the most that it could need and gives the rest back, which leaves a hole if another rank has
/// reserved since.
class BlockWriter::SubfileSink final : public FrameSink {
 public:
  SubfileSink(BlockWriter& owner, u64 bound)
      : owner_(&owner),
        room_(room_for(bound)),
        most_collected_(owner.subfile_->is_shared() ? 16 * kMiB : kSmallBlock) {
    restart();
  }

  void append(ByteSpan bytes) override {
    Bytes& collected = owner_->collected_;
    if (!position_ && collected.size() + bytes.size() <= most_collected_)
      return bp5::append(collected, bytes);
    if (!position_) {
      position_ = owner_->subfile_->reserve(room_, owner_->subfile_->alignment_for(room_));
      write(collected);
    }
    write(bytes);
  }

  void restart() override {
    size_ = 0;
    owner_->collected_.clear();
    owner_->checksummer_.start(owner_->checksumming_);
  }

  void finish(Entry& entry) {
    if (!position_) return owner_->write_frame(owner_->collected_, entry);
    const ByteSpan checksums = owner_->checksummer_.result();
    owner_->subfile_->write(*position_ + size_, checksums);
    owner_->subfile_->give_back(*position_, room_, size_ + checksums.size());
    entry.locations.push_back(*position_);
    entry.frame_sizes.push_back(size_);
  }

 private:
  void write(ByteSpan bytes) {
    const Timed timed(Activity::statistics);
    owner_->checksummer_.update(bytes);
    owner_->subfile_->write(position_.value() + size_, bytes);
    size_ += bytes.size();
  }

  BlockWriter* owner_;
  u64 room_;
  u64 most_collected_;
  std::optional<u64> position_;
  u64 size_ = 0;
};

void BlockWriter::begin_step(Subfile& subfile, const Checksumming& checksumming) {
  subfile_ = &subfile;
  checksumming_ = checksumming;
  buffered_ = 0;
  waiting_.clear();
}

void BlockWriter::write(const InputArray& input, const Compressor* compressor,
                        const Variable& variable, Entry& entry) {
  with_bounds(input, variable, entry.minmax, [&](MinMax* minmax) {
    if (!variable.framed) return write_plain(input, minmax, entry);
    SubfileSink sink(*this, Framer::bound(input.stored_size(), compressor));
    framer_.encode(input, compressor, minmax, sink);
    sink.finish(entry);
  });
}

void BlockWriter::make_frames(const InputArray& input, const BlockCut& cut,
                              const Compressor* compressor, const Variable& variable, Entry& entry,
                              const FrameTaker& take) {
  if (cut.size() == 1) {
    return take(cut[0], frame_of(input, compressor, variable, framer_, entry.minmax));
  }
  Scratch copy;
  InputArray whole = input;
  if (input.source) {  // It cannot hand out boxes. Whoever makes one bounds its size.
    std::byte* const bytes = copy.take(input.stored_size()).data();
    input.load(0, input.view.cells(), bytes);
    whole = input.relocated(bytes);
    whole.source.reset();
  }
  Turnstile in_order;
  Profile* const profile = Profile::current();
  parallel_for(cut.size(), threads_, [&](std::size_t number, std::size_t) {
    const Profiling profiling(profile);
    try {
      const Box box = cut[number];
      InputArray part = whole;
      part.view = whole.view.part(box);
      Framer framer(1);
      Bytes bounds;
      Bytes frame = frame_of(part, compressor, variable, framer, bounds);
      in_order.pass(number, [&] {
        append(entry.minmax, bounds);
        take(box, std::move(frame));
      });
    } catch (...) {
      in_order.open();
      throw;
    }
  });
}

void BlockWriter::write_frame(ByteSpan frame, Entry& entry) {
  write_plain({{Layout::row_major(std::array{u64{frame.size()}}, 1), frame.data()}, DType::uint8},
              nullptr, entry);
  entry.frame_sizes.push_back(frame.size());
}

void BlockWriter::write_plain(const InputArray& input, MinMax* minmax, Entry& entry) {
  const u64 size = input.stored_size();
  if (size == 0) {
    entry.locations.push_back(0);
  } else if (size < kSmallBlock) {
    write_small(input, size, minmax, entry);
  } else {
    write_large(input, size, minmax, entry);
  }
}

void BlockWriter::write_small(const InputArray& input, u64 size, MinMax* minmax, Entry& entry) {
  static_assert(kSmallBlock <= kTileSize, "a small block has one checksum");
  if (!has_room_for(size)) flush();
  const Timed timed(Activity::statistics);
  const MutableBytes block = buffer_.take(kBufferSize + kRangeUnit).subspan(buffered_, size);
  input.load(0, input.view.cells(), block.data());
  if (minmax != nullptr) minmax->update(block);
  waiting_.push_back({&entry, entry.locations.size()});
  entry.locations.push_back(buffered_);
  buffered_ += size;
  if (checksumming_.tile_size == 0) return;
  store(block.data() + size, checksumming_.of_tile(block));
  buffered_ += sizeof(u32);
}

void BlockWriter::write_large(const InputArray& input, u64 size, MinMax* minmax, Entry& entry) {
  const u64 room = size + checksumming_.size_after(size);
  u64 position = subfile_->reserve(room, subfile_->alignment_for(size));
  if (size >= kSizeWorthAnnouncing) subfile_->expect(position, room);
  entry.locations.push_back(position);
  checksummer_.start(checksumming_);
  const Timed timed(Activity::statistics);
  const auto measure = [&](ByteSpan piece) {
    checksummer_.update(piece);
    if (minmax != nullptr) minmax->update(piece);
  };
  if (input.is_as_stored() && subfile_->is_better_in_place(size)) {
    subfile_->write_in_place(position, {input.view.data, size}, [&] {
      for (InputStream stream(input, band_); stream.remaining() > 0;)
        measure(stream.next(kWriteSize));
    });
    return subfile_->write(position + size, checksummer_.result());
  }
  for (InputStream stream(input, band_); stream.remaining() > 0;) {
    // Aligned writes let the page cache use large pages, and never touch one twice.
    const ByteSpan piece = stream.next(kWriteSize - position % kWriteSize);
    measure(piece);
    subfile_->write(position, piece, stream.remaining() == 0 ? checksummer_.result() : ByteSpan());
    position += piece.size();
  }
}

void BlockWriter::flush() {
  if (buffered_ == 0) return;
  const u64 position = subfile_->reserve(buffered_);
  subfile_->write(position, buffer_.take(buffered_));
  for (const auto& [entry, block] : waiting_) entry->locations[block] += position;
  waiting_.clear();
  buffered_ = 0;
}

}  // namespace bp5
