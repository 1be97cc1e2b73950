#include "bp5/read/reader.hpp"

#include <numeric>

#include "bp5/base/memory.hpp"
#include "bp5/base/parallel.hpp"
#include "bp5/catalog/open.hpp"
#include "bp5/read/frames.hpp"

namespace bp5 {
namespace {

// A request fits the cache, so that checksums and scattering do not go to memory again.
constexpr u64 kRequestBytes = 256 * kKiB;
constexpr u64 kLeastRunBytes = 32 * kKiB;
constexpr u64 kBatchBytes = 2 * kMiB;
constexpr u64 kBytesWorthAThread = 3 * kMiB;
constexpr u64 kHarmlessBytes = 16 * kMiB;  ///< To allocate on the word of damaged metadata.
constexpr std::size_t kRequestsWorthAnnouncing = 16;
constexpr std::size_t kMostDefaultThreads = 8;

/// What one thread keeps from request to request.
struct ReadWorker {
  Scratch buffer;
  Scratch stored;
  std::size_t source = ~std::size_t{0};
  std::shared_ptr<const File> file;
};

}  // namespace

struct Reader::Request {
  std::size_t source = 0;
  CellRange cells;
  std::size_t chunk = 0;  ///< If the block is framed.
};

struct Reader::Plan {
  std::vector<Request> requests;
  std::vector<std::size_t> batches{0};  ///< Where each run of requests for one thread begins.
  std::vector<Frame> frames;            ///< By source, if any is framed.
  u64 batch_cost = 0;
  u64 total_cost = 0;
  bool is_verified = true;  ///< Whether checksums cover all that is read.

  void add(const Request& request, u64 cost) {
    if (batch_cost >= kBatchBytes) {
      batches.push_back(requests.size());
      batch_cost = 0;
    }
    requests.push_back(request);
    batch_cost += cost;
    total_cost += cost;
  }
};

Reader::Reader(const Directory& directory, const ReadOptions& options, ByteSpan snapshot)
    : catalog_(open_catalog(directory, options.flatten, snapshot)),
      subfiles_(*catalog_),
      options_(options),
      gap_bytes_(directory.file_system->is_parallel(directory.path) ? kMiB : 8 * kKiB) {
  if (options_.threads == 0) options_.threads = std::min(usable_processors(), kMostDefaultThreads);
}

std::vector<Reader::Source> Reader::sources_of(const StoredArray& array, const Selection& selection,
                                               std::optional<ExtentSpan> among) {
  std::vector<Source> sources;
  for (std::size_t i = 0; i < (among ? among->size() : array.places.size()); ++i) {
    const std::size_t block = among ? (*among)[i] : i;
    if (auto pick = Pick::of(selection, array.start_of(block), array.count_of(block))) {
      sources.push_back({block, std::move(*pick)});
    }
  }
  return sources;
}

Extents Reader::blocks_in(const StoredArray& array, const Selection& selection) {
  Extents blocks;
  for (std::size_t block = 0; block < array.places.size(); ++block) {
    if (Pick::of(selection, array.start_of(block), array.count_of(block))) blocks.push_back(block);
  }
  return blocks;
}

u64 Reader::efficient_run(const StoredArray& array) const {
  // A run that is widened to whole tiles gains one on average.
  const bool is_widened = options_.verify_all && !array.places.empty();
  const u64 tile = is_widened ? array.places.front().checksumming.tile_size : 0;
  return std::max({kLeastRunBytes, gap_bytes_, 2 * tile});
}

void Reader::require_stored(const StoredArray& array, std::size_t block) {
  const u64 size = volume(array.count_of(block)) * array.variable.item_size;
  if (size == 0) return;
  const auto file = subfiles_.holding(array, block);
  // The stored size of a compressed block does not vouch for its shape, but its frame does.
  if (array.places[block].framed && size > kHarmlessBytes) {
    locate_chunks(*file, array, block, catalog_->creator_minor());
  }
}

void Reader::require_stored(const StoredArray& array, const Selection& selection) {
  for (const Source& source : sources_of(array, selection)) require_stored(array, source.block);
}

void Reader::read(const StoredArray& array, const Selection& selection, const MutableView& out,
                  ByteSpan fill_value, std::optional<ExtentSpan> among) {
  const std::vector<Source> sources = sources_of(array, selection, among);
  std::vector<BoxView> targets;
  u64 covered = 0;
  for (const Source& source : sources) {
    targets.push_back(view_of(source.pick.target()));
    covered += volume(source.pick.target().count);
  }
  const bool overlap = find_overlap(targets).has_value();
  if (out.is_row_major()) expect_overwrite({out.data, out.cells() * out.item_size});
  if (overlap || covered < out.cells()) fill(out, fill_value);
  read_sources(array, sources, overlap, out);
}

void Reader::read_sources(const StoredArray& array, std::span<const Source> sources, bool overlap,
                          const MutableView& out) {
  bool is_verified = true;
  try {
    if (overlap) {
      for (const Source& source : sources) is_verified &= transfer(array, {&source, 1}, out);
    } else {
      is_verified = transfer(array, sources, out);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::io) catalog_->require(array.fingerprint);  // The cause to name.
    throw;
  }
  // A tile's checksum depends on the generation, so another run's bytes would not have passed.
  if (!is_verified) catalog_->require(array.fingerprint);
}

void Reader::read_block(const StoredArray& array, std::size_t block, const Selection& selection,
                        const MutableView& out) {
  const Extents origin(array.ndim);
  if (auto pick = Pick::of(selection, origin, array.count_of(block))) {
    const Source source{block, std::move(*pick)};
    read_sources(array, {&source, 1}, false, out);
  }
}

Reader::Verified Reader::verify(const StoredArray& array) {
  Verified verified;
  std::vector<std::pair<std::size_t, u64>> pieces;
  for (std::size_t block = 0; block < array.places.size(); ++block) {
    if (volume(array.count_of(block)) == 0) continue;
    require_in_place(*subfiles_.holding(array, block), array, block);
    const Place& place = array.places[block];
    (place.checksumming.tile_size > 0 ? verified.checked : verified.unchecked) += place.size;
    if (place.framed && place.checksumming.tile_size == 0) {
      decode_all(array, block);
      continue;
    }
    for (u64 offset = 0; offset < place.size; offset += kRequestBytes)
      pieces.emplace_back(block, offset);
  }
  std::vector<Scratch> buffers(threads_for(verified.checked + verified.unchecked));
  parallel_for(pieces.size(), buffers.size(), [&](std::size_t piece, std::size_t worker) {
    const auto [block, offset] = pieces[piece];
    const u64 size = std::min(kRequestBytes, array.places[block].size - offset);
    read_verified(*subfiles_.holding(array, block), array, block, offset,
                  buffers[worker].take(size));
  });
  return verified;
}

std::size_t Reader::threads_for(u64 bytes) const {
  return std::clamp<std::size_t>(bytes / kBytesWorthAThread, 1, options_.threads);
}

void Reader::decode_all(const StoredArray& array, std::size_t block) {
  const auto file = subfiles_.holding(array, block);
  const Frame frame = locate_chunks(*file, array, block, catalog_->creator_minor());
  ReadWorker worker;
  for (const Chunk& chunk : frame.chunks) {
    read_chunk(*file, array, block, frame, chunk, options_.decompressor, options_.threads,
               worker.stored, worker.buffer.take(chunk.plain_size));
  }
}

Reader::Plan Reader::plan(const StoredArray& array, std::span<const Source> sources) {
  const u64 item_size = array.variable.item_size;
  // Requests are cut between tiles, so that a tile that is wanted whole is read whole.
  const u64 tile_cells = kTileSize / std::gcd<u64>(kTileSize, item_size);
  Plan plan;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    const auto& [block, pick] = sources[source];
    const Place& place = array.places[block];
    const auto file = subfiles_.holding(array, block);
    require_in_place(*file, array, block);
    plan.is_verified &= place.checksumming.tile_size > 0;
    if (place.framed) {
      plan.frames.resize(sources.size());
      plan.frames[source] = locate_chunks(*file, array, block, catalog_->creator_minor());
      for (std::size_t i = 0; const Chunk& chunk : plan.frames[source].chunks) {
        const CellRange cells{chunk.plain_offset / item_size,
                              (chunk.plain_offset + chunk.plain_size) / item_size};
        if (pick.touches(cells)) plan.add({source, cells, i}, 8 * chunk.plain_size + gap_bytes_);
        ++i;
      }
      continue;
    }
    const u64 unit = place.checksumming.tile_size > 0 ? tile_cells : 1;
    const u64 longest = round_up(divide_up(kRequestBytes, item_size), unit);
    for (CellRange range : pick.ranges(gap_bytes_ / item_size, options_.verify_all ? unit : 1)) {
      plan.is_verified &=
          range.begin % unit == 0 && (range.end % unit == 0 || range.end * item_size == place.size);
      while (range.begin < range.end) {
        const u64 end = std::min(range.end, range.begin / unit * unit + longest);
        plan.add({source, {range.begin, end}}, (end - range.begin) * item_size + gap_bytes_);
        range.begin = end;
      }
    }
  }
  plan.batches.push_back(plan.requests.size());
  return plan;
}

/// One by one, each small request would wait for the disk. Announced, they are fetched side by
/// side.
void Reader::announce(const StoredArray& array, std::span<const Source> sources,
                      const Plan& planned, std::size_t batch) {
  const std::size_t first = planned.batches[batch];
  const auto requests =
      std::span(planned.requests).subspan(first, planned.batches[batch + 1] - first);
  if (requests.size() < kRequestsWorthAnnouncing || !planned.frames.empty()) return;
  const u64 item_size = array.variable.item_size;
  const auto locate = [&](const Request& request) {
    const std::size_t block = sources[request.source].block;
    return std::pair(subfiles_.holding(array, block),
                     array.places[block].position + request.cells.begin * item_size);
  };
  if (const auto [file, position] = locate(requests.back()); file->is_cached(position)) return;
  for (const Request& request : requests) {
    const auto [file, position] = locate(request);
    file->expect_read(position, (request.cells.end - request.cells.begin) * item_size);
  }
}

bool Reader::transfer(const StoredArray& array, std::span<const Source> sources,
                      const MutableView& out) {
  const Plan planned = plan(array, sources);
  const std::size_t batch_count = planned.batches.size() - 1;
  std::vector<ReadWorker> workers(std::min(threads_for(planned.total_cost), batch_count));
  const std::size_t spare_threads = options_.threads / workers.size();
  parallel_for(batch_count, workers.size(), [&](std::size_t batch, std::size_t number) {
    ReadWorker& worker = workers[number];
    announce(array, sources, planned, batch);
    for (std::size_t i = planned.batches[batch]; i < planned.batches[batch + 1]; ++i) {
      const auto& [source, cells, chunk] = planned.requests[i];
      const auto& [block, pick] = sources[source];
      if (worker.source != source) worker.file = subfiles_.holding(array, block);
      worker.source = source;
      const u64 size = (cells.end - cells.begin) * out.item_size;
      std::byte* const target = pick.direct_target(cells, out);
      const MutableBytes bytes =
          target != nullptr ? MutableBytes(target, size) : worker.buffer.take(size);
      if (array.places[block].framed) {
        const Frame& frame = planned.frames[source];
        read_chunk(*worker.file, array, block, frame, frame.chunks[chunk], options_.decompressor,
                   spare_threads, worker.stored, bytes);
      } else {
        read_verified(*worker.file, array, block, cells.begin * out.item_size, bytes);
      }
      if (target == nullptr) pick.scatter(cells, bytes.data(), out);
    }
  });
  return planned.is_verified;
}

}  // namespace bp5
