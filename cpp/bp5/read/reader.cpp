#include "bp5/read/reader.hpp"

#include <deque>
#include <set>

#include "bp5/base/memory.hpp"
#include "bp5/base/parallel.hpp"
#include "bp5/base/system.hpp"
#include "bp5/catalog/open.hpp"

namespace bp5 {
namespace {

constexpr u64 kLeastRunBytes = 32 * kKiB;
constexpr u64 kHarmlessBytes = 16 * kMiB;  ///< To allocate on the word of damaged metadata.
constexpr std::size_t kMostDefaultThreads = 8;
constexpr std::size_t kMostPlannedAtOnce = 16384;  ///< Of several steps.

StorageTraits traits_for(const Directory& directory, const ReadOptions& options,
                         ByteSpan snapshot) {
  if (!snapshot.empty()) return Cursor(message_region(snapshot)).get<StorageTraits>("traits");
  return options.storage.applied_to(directory.file_system->traits(directory.path));
}

/// `view[index]`.
MutableView row_of(const MutableView& view, std::size_t index) {
  MutableView row = view;
  row.data += static_cast<std::ptrdiff_t>(index) * view.strides[0];
  --row.ndim;
  std::shift_left(row.lengths.begin(), row.lengths.end(), 1);
  std::shift_left(row.strides.begin(), row.strides.end(), 1);
  return row;
}

}  // namespace

Reader::Reader(const Directory& directory, const ReadOptions& options, ByteSpan snapshot)
    : Reader(directory, options, snapshot.subspan(std::min(snapshot.size(), sizeof(StorageTraits))),
             traits_for(directory, options, snapshot)) {}

Reader::Reader(const Directory& directory, const ReadOptions& options, ByteSpan catalog_snapshot,
               const StorageTraits& traits)
    : Reader(open_catalog(
                 {directory.file_system, directory.path, traits.shared_by(options.ranks_on_node)},
                 options.flatten, catalog_snapshot),
             options) {
  file_system_ = directory.file_system;
  whole_traits_ = traits;
}

Reader::Reader(std::unique_ptr<Catalog> catalog, const ReadOptions& options)
    : catalog_(std::move(catalog)),
      fetcher_(*catalog_, options.threads > 0 ? options.threads
                                              : std::min(usable_processors(), kMostDefaultThreads)),
      // Whole tiles cost less there than asking whether the objects were replaced.
      rules_{options.verify_all || traits().is_remote(), options.decompressor} {}

Bytes Reader::snapshot() {
  Bytes out;
  put<StorageTraits>(out, whole_traits_);
  append(out, catalog_->snapshot());
  return out;
}

std::vector<Source> Reader::sources_of(const StoredArray& array, const Selection& selection,
                                       const MutableView* out, std::optional<ExtentSpan> among) {
  std::vector<Source> sources;
  for (std::size_t i = 0; i < (among ? among->size() : array.places.size()); ++i) {
    const std::size_t block = among ? (*among)[i] : i;
    if (auto pick = Pick::of(selection, array.start_of(block), array.count_of(block))) {
      sources.push_back({&array, block, std::move(*pick), out});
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
  const bool is_widened = rules_.verify_all && !array.places.empty();
  const u64 tile = is_widened ? array.places.front().checksumming.tile_size : 0;
  return std::max({kLeastRunBytes, traits().is_far() ? kMiB : traits().gap, 2 * tile});
}

void Reader::require_stored(const StoredArray& array, std::size_t block) {
  const u64 size = volume(array.count_of(block)) * array.variable.item_size;
  if (size == 0) return;
  const auto file = fetcher_.subfiles().holding(array, block);
  // The stored size of a compressed block does not vouch for its shape, but its frame does.
  const Place& place = array.places[block];
  const bool is_worth_it = !traits().is_remote() || place.checksumming.tile_size == 0;
  if (place.framed && size > kHarmlessBytes && is_worth_it) {
    locate_chunks(*file, array, block, catalog_->creator_minor());
  }
}

void Reader::require_stored(const StoredArray& array, const Selection& selection) {
  const Extents blocks = blocks_in(array, selection);
  parallel_for(blocks.size(), traits().in_flight,
               [&](std::size_t i, std::size_t) { require_stored(array, blocks[i]); });
}

void Reader::prepare(std::vector<Source> sources, const MutableView& out, ByteSpan fill_value,
                     std::vector<Source>& together) {
  std::vector<BoxView> targets;
  u64 covered = 0;
  for (const Source& source : sources) {
    targets.push_back(view_of(source.pick.target()));
    covered += volume(source.pick.target().count);
  }
  const bool overlap = find_overlap(targets).has_value();
  if (overlap || covered < out.cells()) fill(out, fill_value);
  if (overlap) {
    for (const Source& source : sources) read_sources({&source, 1});
  } else if (together.empty()) {
    together = std::move(sources);
  } else {
    std::ranges::move(sources, std::back_inserter(together));
  }
}

void Reader::read(const StoredArray& array, const Selection& selection, const MutableView& out,
                  ByteSpan fill_value, std::optional<ExtentSpan> among) {
  if (out.is_row_major()) expect_overwrite({out.data, out.cells() * out.item_size});
  std::vector<Source> sources;
  prepare(sources_of(array, selection, &out, among), out, fill_value, sources);
  read_sources(sources);
}

void Reader::read_steps(ExtentSpan steps, std::string_view name, const Selection& selection,
                        const MutableView& out, ByteSpan fill_value) {
  if (out.is_row_major()) expect_overwrite({out.data, out.cells() * out.item_size});
  std::deque<std::pair<StoredArray, MutableView>> rows;  // The sources point into them.
  std::vector<Source> sources;
  // The plan has an entry for each block, and at worst for each run of cells.
  const bool has_runs =
      !selection.empty() && selection.back().step == 1 && selection.back().list == nullptr;
  const u64 run = has_runs ? std::max<u64>(selection.back().count, 1) : 1;
  u64 planned = 0;
  visit_steps(*catalog_, steps, [&](std::size_t at) {
    std::optional<StoredArray> found = catalog_->find(steps[at], name);
    if (!found || found->ndim != selection.size() || found->variable.item_size != out.item_size) {
      fail(Fault::damaged, "variable '", name, "' of step ", steps[at], " is not what it was");
    }
    const auto& [array, row] = rows.emplace_back(std::move(*found), row_of(out, at));
    prepare(sources_of(array, selection, &row), row, fill_value, sources);
    planned += array.places.size() + row.cells() / run + 1;
    if (planned < kMostPlannedAtOnce && at + 1 < steps.size()) return;
    read_sources(sources);
    sources.clear();
    rows.clear();
    planned = 0;
  });
}

void Reader::read_sources(std::span<const Source> sources) {
  for (const Source& source : sources) {
    if (is_foreign(source.array->marker))
      require_own_format(source.array->marker, source.array->title());
  }
  if (sources.empty()) return;
  TransferRules rules = rules_;
  if (std::ranges::any_of(sources, [](const Source& one) { return one.place().framed; })) {
    rules.creator_minor = catalog_->creator_minor();
  }
  bool is_verified = true;
  try {
    is_verified = transfer(fetcher_, sources, rules);
  } catch (const Error& error) {
    if (error.fault() != Fault::io) require_same_run(sources);  // The cause to name.
    throw;
  }
  // A tile's checksum depends on the generation, so another run's bytes would not have passed.
  if (!is_verified) require_same_run(sources);
}

void Reader::require_same_run(std::span<const Source> sources) {
  if (traits().is_remote()) {
    std::set<u64> numbers;
    std::vector<std::string> paths;
    for (const Source& source : sources) {
      const u64 number = source.place().subfile;
      if (numbers.insert(number).second) paths.push_back(catalog_->open_subfile(number)->path());
    }
    if (file_system_->confirm_unchanged(paths, catalog_->was_closed())) return;
  }
  catalog_->require(sources.back().array->fingerprint);
}

void Reader::read_block(const StoredArray& array, std::size_t block, const Selection& selection,
                        const MutableView& out) {
  const Extents origin(array.ndim);
  if (auto pick = Pick::of(selection, origin, array.count_of(block))) {
    const Source source{&array, block, std::move(*pick), &out};
    read_sources({&source, 1});
  }
}

Reader::Verified Reader::verify(const StoredArray& array) {
  Verified verified;
  std::vector<Source> sources;
  for (std::size_t block = 0; block < array.places.size(); ++block) {
    const ExtentSpan count = array.count_of(block);
    if (volume(count) == 0) continue;
    fetcher_.subfiles().holding(array, block);  // Before its size is relied on.
    const Place& place = array.places[block];
    (place.checksumming.tile_size > 0 ? verified.checked : verified.unchecked) += place.size;
    Selection whole;
    for (std::size_t axis = 0; axis < array.ndim; ++axis) {
      whole.push_back({array.start_of(block)[axis], count[axis]});
    }
    sources.push_back({&array, block, Pick::of(whole, array.start_of(block), count).value()});
  }
  read_sources(sources);
  return verified;
}

}  // namespace bp5
