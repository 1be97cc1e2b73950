#include "bp5/write/payload.hpp"

#include "bp5/base/parallel.hpp"

namespace bp5 {
namespace {

Bytes encode_numbers(ExtentSpan numbers) {
  const ByteSpan bytes = std::as_bytes(numbers);
  return {bytes.begin(), bytes.end()};
}

Bytes encode_number(u64 number) { return encode_numbers({&number, 1}); }

u64 number_at(const Bytes& numbers, std::size_t i) {
  return load<u64>(&numbers.at(i * sizeof(u64)));
}

std::size_t compression_threads(const Team& team, const WriteOptions& options) {
  if (options.threads > 0) return options.threads;
  const std::size_t neighbours = std::ranges::count(team.nodes(), team.nodes()[team.rank()]);
  return std::clamp<std::size_t>(usable_processors() / neighbours, 1, 8);
}

}  // namespace

Payload::Payload(const Directory& directory, Team& team, const WriteOptions& options,
                 const RunSettings& settings, const VariableTable& table, Journal* journal)
    : team_(&team),
      table_(&table),
      journal_(journal),
      options_(options),
      generation_(settings.generation),
      subfile_of_(assign_subfiles(team.nodes(), settings.subfile_count)),
      number_(subfile_of_[team.rank()]),
      blocks_(compression_threads(team, options)) {
  team.run({
      .activity = "opening the subfiles",
      .contribute =
          [&] {
            subfile_.emplace(directory.open(subfile_name(number_), OpenMode::create));
            if (std::ranges::count(subfile_of_, number_) > 1) join_shared_state(settings.token);
            return Bytes();
          },
  });
  const Bytes ranks_apart = team.run({
      .activity = "sharing the subfiles",
      .contribute = [&] { return encode_number(is_sharing_possible() ? 0 : 1); },
      .decide =
          [&](const Messages& apart) {
            if (options_.durable) journal_->sync_names();
            return encode_number(std::ranges::count(apart, encode_number(1)));
          },
  });
  holds_blocks_ = number_at(ranks_apart, 0) > 0;
  if (shared_memory_) {
    shared_memory_->forget_name();
    if (!holds_blocks_) subfile_->share(shared().next);
  }
  seek_to_committed([] {});
}

void Payload::join_shared_state(u64 token) {
  if (any_subfile_spans_nodes(team_->nodes(), subfile_of_)) return;
  try {
    shared_memory_.emplace(concat("/bp5-", token, "-", number_), sizeof(SharedState));
    ++shared().members;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): holding blocks needs no shared memory.
  }
}

/// Ranks of one machine that run in separate containers each get a segment of their own.
bool Payload::is_sharing_possible() {
  const u64 members = std::ranges::count(subfile_of_, number_);
  return members == 1 || (shared_memory_ && shared().members == members);
}

void Payload::seek_to_committed(const std::function<void()>& prepare) {
  const Bytes sizes = team_->run({
      .activity = "finding the ends of the subfiles",
      .decide =
          [&](const Messages&) {
            prepare();
            return encode_numbers(journal_->subfile_sizes());
          },
  });
  subfile_->seek(number_at(sizes, number_));
  subfile_->take_end();
  team_->run({.activity = "waiting for the others"});  // None may reserve until all have sought.
}

void Payload::begin_step(u64 step) {
  const u32 tile_size = options_.checksums ? kTileSize : 0;
  blocks_.begin_step(*subfile_, {tile_size, checksum_seed(generation_, step, number_)});
}

void Payload::add(Slot& slot, const Put& put) {
  const Cells& cells = put.cells;
  if (!holds_blocks_) {
    table_->add_block(slot, put.start, cells.view.shape());
    blocks_.write(cells, put.compressor.get(), slot.variable(), slot.entry);
    return;
  }
  Held held{&slot, {put.start.begin(), put.start.end()}, cells, put.lender, put.compressor};
  if (!held.owner) {
    const auto copy = std::make_shared<Scratch>();
    std::byte* const bytes = copy->take(cells.stored_size()).data();
    cells.load(0, cells.view.cells(), bytes);
    held.cells = cells.relocated(bytes);
    held.owner = copy;
  }
  held_.push_back(std::move(held));
}

u64 Payload::prepare_held() {
  u64 room = 0;
  for (Held& held : held_) {
    Slot& slot = *held.slot;
    table_->add_block(slot, held.start, held.cells.view.shape());
    if (slot.variable().framed) {
      held.frame =
          blocks_.make_frame(held.cells, held.compressor.get(), slot.variable(), slot.entry);
      held.owner.reset();
    }
    room +=
        BlockWriter::room_for(held.frame.empty() ? held.cells.stored_size() : held.frame.size());
  }
  return room;
}

void Payload::place(const std::function<void()>& check) {
  if (!holds_blocks_) return;
  const Bytes positions = team_->run({
      .activity = kWritingStep,
      .contribute =
          [&] {
            check();
            return encode_number(prepare_held());
          },
      .decide =
          [&](const Messages& rooms) {
            Extents next(journal_->subfile_sizes().begin(), journal_->subfile_sizes().end());
            Extents placed;
            for (std::size_t rank = 0; rank < rooms.size(); ++rank) {
              placed.push_back(round_up(next[subfile_of_[rank]], kRangeUnit));
              next[subfile_of_[rank]] = placed.back() + number_at(rooms[rank], 0);
            }
            return encode_numbers(placed);
          },
      .aborts = true,
  });
  subfile_->seek(number_at(positions, team_->rank()));
}

Part Payload::finish() {
  for (const Held& held : std::exchange(held_, {})) {
    if (held.frame.empty()) {
      blocks_.write(held.cells, nullptr, held.slot->variable(), held.slot->entry);
    } else {
      blocks_.write_frame(held.frame, held.slot->entry);
    }
  }
  blocks_.flush();
  const u64 end = subfile_->take_end();
  if (options_.durable && end > 0) subfile_->file().sync();
  return {.subfile = number_, .end = end};
}

void Payload::roll_back() {
  held_.clear();
  seek_to_committed([&] { journal_->roll_back(); });
}

}  // namespace bp5
