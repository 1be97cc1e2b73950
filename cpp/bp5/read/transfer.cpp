#include "bp5/read/transfer.hpp"

#include <numeric>

#include "bp5/base/parallel.hpp"
#include "bp5/read/block_checks.hpp"
#include "bp5/storage/held_ranges.hpp"

namespace bp5 {
namespace {

constexpr u64 kMostRemoteFrameBytes = 64 * kMiB;

class Transfer {
 public:
  Transfer(Fetcher& fetcher, std::span<const Source> sources, const TransferRules& rules)
      : fetcher_(&fetcher), traits_(fetcher.traits()), sources_(sources), rules_(rules) {}

  bool run() && {
    check_heads();
    open_large_frames();
    for (std::size_t source = 0; source < sources_.size(); ++source) add(source);
    stored_sums_.resize(tile_count_);
    found_sums_.resize(tile_count_);
    for (std::size_t i = 0; i < needs_.size(); ++i) {
      if (parts_[i].role == Role::checksums) {
        needs_[i].target = reinterpret_cast<std::byte*>(&stored_sums_[parts_[i].number]);
      }
    }
    fetcher_->fetch(needs_, [&](std::size_t i, ByteSpan bytes, FetchWorker& worker) {
      consume(parts_[i], needs_[i], bytes, worker);
    });
    compare_checksums();
    return is_verified_;
  }

 private:
  enum class Role : u8 { cells, checksums, frame, chunk };

  /// What a need is for.
  struct Part {
    Role role = Role::cells;
    std::size_t source = 0;
    std::size_t number = 0;  ///< Of the chunk, or of the first among the sums.
  };

  static u64 item_size_of(const Source& source) { return source.array->variable.item_size; }
  static u64 plain_size_of(const Source& source) {
    return volume(source.array->count_of(source.block)) * item_size_of(source);
  }

  static CellRange cells_of(const Source& source, const Chunk& chunk) {
    const u64 item_size = item_size_of(source);
    return {chunk.plain_offset / item_size, (chunk.plain_offset + chunk.plain_size) / item_size};
  }

  /// Without a result, checksums say all that decoding would.
  static bool is_decoded(const Source& source) {
    const Place& place = source.place();
    return place.framed && (source.out != nullptr || place.checksumming.tile_size == 0);
  }

  /// One thread decodes all of a small frame, so it must not hold much either.
  bool is_large_frame(const Source& source) const {
    if (!is_decoded(source)) return false;
    // There, a round trip for the header of each chunk costs more than fetching the chunk.
    if (traits_.is_remote()) return source.place().size > kMostRemoteFrameBytes;
    return source.place().size > traits_.request_size ||
           plain_size_of(source) > 8 * traits_.request_size;
  }

  void check_heads() const {
    std::vector<Need> heads;
    for (const Source& source : sources_) {
      if (source.place().position == kNoLocation) {
        fetcher_->subfiles().holding(*source.array, source.block);  // Throws.
      }
      if (source.array->legacy_blocks.empty()) continue;
      const ByteRange head = head_of(*source.array, source.block);
      heads.push_back({source.array, source.block, head.position, head.size});
    }
    fetcher_->fetch(heads, [&](std::size_t i, ByteSpan bytes, const FetchWorker& worker) {
      require_head(*worker.file, *heads[i].array, heads[i].block, bytes);
    });
  }

  /// Those that are too large to be fetched whole. A frame's chunks can only be found one after
  /// another, but frames side by side.
  void open_large_frames() {
    std::vector<std::size_t> large;
    for (std::size_t source = 0; source < sources_.size(); ++source) {
      if (!is_large_frame(sources_[source])) continue;
      large_frames_.resize(sources_.size());
      large_frames_[source] = rules_.frames->find(*sources_[source].array, sources_[source].block);
      if (!large_frames_[source]) large.push_back(source);
    }
    if (large.empty()) return;
    const u64 threads =
        std::min(traits_.in_flight, divide_up(traits_.read_buffers(), traits_.request_size));
    parallel_for(large.size(), threads, [&](std::size_t i, std::size_t) {
      const Source& source = sources_[large[i]];
      const Place& place = source.place();
      const auto file = fetcher_->subfiles().for_reading(*source.array, source.block);
      OpenFrame opened;
      opened.checksums.resize(place.checksumming.size_after(place.size));
      file->read(place.position + place.size, opened.checksums);
      const HeldRanges held(*file, {{place.position + place.size, opened.checksums}});
      opened.frame = locate_chunks(held, *source.array, source.block, rules_.creator_minor);
      large_frames_[large[i]] = std::make_shared<const OpenFrame>(std::move(opened));
      rules_.frames->keep(*source.array, source.block, large_frames_[large[i]]);
    });
  }

  void need(const Part& part, u64 offset, u64 size, std::byte* target = nullptr, u64 decoded = 0) {
    const Source& source = sources_[part.source];
    needs_.push_back(
        {source.array, source.block, source.place().position + offset, size, target, decoded});
    parts_.push_back(part);
  }

  void add(std::size_t number) {
    const Source& source = sources_[number];
    const Place& place = source.place();
    is_verified_ &= place.checksumming.tile_size > 0;
    if (is_large_frame(source)) {
      add_chunks(number, 0, large_frames_[number]->frame.chunks.size());
    } else if (is_decoded(source)) {
      need({Role::frame, number}, 0, place.end() - place.position, nullptr, plain_size_of(source));
    } else if (source.out == nullptr) {
      add_cells(number, {0, place.size}, 1);
    } else {
      const u64 item_size = item_size_of(source);
      const u64 unit = rules_.verify_all ? tile_cells(place, item_size) : 1;
      for (const CellRange range : source.pick.ranges(traits_.gap / item_size, unit)) {
        add_cells(number, range, item_size);
      }
    }
  }

  /// The fewest cells that fill whole tiles.
  static u64 tile_cells(const Place& place, u64 item_size) {
    return place.checksumming.tile_size > 0 ? kTileSize / std::gcd<u64>(kTileSize, item_size) : 1;
  }

  void add_cells(std::size_t number, CellRange range, u64 item_size) {
    const Source& source = sources_[number];
    const Place& place = source.place();
    const u64 unit = tile_cells(place, item_size);
    is_verified_ &=
        range.begin % unit == 0 && (range.end % unit == 0 || range.end * item_size == place.size);
    // Requests are cut between tiles, so that a tile that is wanted whole is read whole.
    const u64 longest = round_up(divide_up(traits_.request_size, item_size), unit);
    while (range.begin < range.end) {
      const CellRange cells{range.begin, std::min(range.end, range.begin / unit * unit + longest)};
      const u64 offset = cells.begin * item_size;
      const u64 size = (cells.end - cells.begin) * item_size;
      need({Role::cells, number, tile_count_}, offset, size,
           source.out == nullptr ? nullptr : source.pick.direct_target(cells, *source.out));
      if (const auto [first, last] = whole_tiles(place, offset, size); first < last) {
        need({Role::checksums, number, tile_count_}, place.size + 4 * first, 4 * (last - first));
        tile_count_ += last - first;
      }
      range.begin = cells.end;
    }
  }

  /// Adds those among chunks `[first, last)` that the source touches, by bisection.
  void add_chunks(std::size_t number, std::size_t first, std::size_t last) {
    const Source& source = sources_[number];
    const std::vector<Chunk>& chunks = large_frames_[number]->frame.chunks;
    if (first == last || !source.pick.touches({cells_of(source, chunks[first]).begin,
                                               cells_of(source, chunks[last - 1]).end})) {
      return;
    }
    if (last - first > 1) {
      add_chunks(number, first, std::midpoint(first, last));
      return add_chunks(number, std::midpoint(first, last), last);
    }
    const Chunk& chunk = chunks[first];
    const auto [begin, end] = with_whole_tiles(source.place(), chunk.offset, chunk.size);
    need({Role::chunk, number, first}, begin, end - begin, nullptr, chunk.plain_size);
  }

  void consume(const Part& part, const Need& need, ByteSpan bytes, FetchWorker& worker) {
    const Source& source = sources_[part.source];
    const Place& place = source.place();
    if (part.role == Role::cells) {
      take_cells(source, need, bytes, part.number);
    } else if (part.role == Role::frame) {
      const HeldRanges held(*worker.file, {{need.position, bytes}});
      const Frame frame = locate_chunks(held, *source.array, source.block, rules_.creator_minor);
      for (const Chunk& chunk : frame.chunks) {
        if (source.pick.touches(cells_of(source, chunk)))
          decode(source, held, frame, chunk, worker);
      }
    } else if (part.role == Role::chunk) {
      const auto& [frame, checksums] = *large_frames_[part.source];
      const HeldRanges held(*worker.file,
                            {{need.position, bytes}, {place.position + place.size, checksums}});
      decode(source, held, frame, frame.chunks[part.number], worker);
    }
  }

  void take_cells(const Source& source, const Need& need, ByteSpan bytes, std::size_t first_sum) {
    const Place& place = source.place();
    const u64 offset = need.position - place.position;
    const auto [first, last] = whole_tiles(place, offset, need.size);
    for (u64 tile = first; tile < last; ++tile) {
      const ByteSpan rest = bytes.subspan(tile * kTileSize - offset);
      found_sums_[first_sum + tile - first] =
          place.checksumming.of_tile(rest.first(std::min<u64>(kTileSize, rest.size())));
    }
    if (need.target != nullptr || source.out == nullptr) return;
    const u64 item_size = item_size_of(source);
    source.pick.scatter({offset / item_size, (offset + need.size) / item_size}, bytes.data(),
                        *source.out);
  }

  void decode(const Source& source, const ReadFile& file, const Frame& frame, const Chunk& chunk,
              FetchWorker& worker) const {
    const CellRange cells = cells_of(source, chunk);
    std::byte* const target =
        source.out == nullptr ? nullptr : source.pick.direct_target(cells, *source.out);
    const MutableBytes plain = target != nullptr ? MutableBytes(target, chunk.plain_size)
                                                 : worker.decoded.take(chunk.plain_size);
    read_chunk(file, *source.array, source.block, frame, chunk, rules_.decompressor,
               worker.spare_threads, worker.stored, plain);
    if (target == nullptr && source.out != nullptr) {
      source.pick.scatter(cells, plain.data(), *source.out);
    }
  }

  /// Stored and found checksums come in any order, so they are compared when all are there.
  void compare_checksums() const {
    const std::size_t wrong =
        std::ranges::mismatch(stored_sums_, found_sums_).in1 - stored_sums_.begin();
    for (std::size_t i = 0; wrong < tile_count_; ++i) {
      const Part& part = parts_[i];
      if (part.role != Role::checksums || wrong >= part.number + needs_[i].size / 4) continue;
      const Source& source = sources_[part.source];
      const Place& place = source.place();
      const u64 tile = (needs_[i].position - place.position - place.size) / 4 + wrong - part.number;
      fail_checksum(*fetcher_->subfiles().holding(*source.array, source.block), *source.array,
                    source.block, tile);
    }
  }

  Fetcher* fetcher_;
  StorageTraits traits_;
  std::span<const Source> sources_;
  TransferRules rules_;
  std::vector<std::shared_ptr<const OpenFrame>> large_frames_;  ///< By source, if there is any.
  std::vector<Need> needs_;
  std::vector<Part> parts_;  ///< By need.
  std::size_t tile_count_ = 0;
  std::vector<u32> stored_sums_;
  std::vector<u32> found_sums_;
  bool is_verified_ = true;
};

}  // namespace

bool transfer(Fetcher& fetcher, std::span<const Source> sources, const TransferRules& rules) {
  return Transfer(fetcher, sources, rules).run();
}

}  // namespace bp5
