#include "bp5/write/blocks/data_writer.hpp"

#include "bp5/base/system.hpp"
#include "bp5/write/blocks/block_merging.hpp"
#include "bp5/write/transport/shm_transport.hpp"
#include "bp5/write/transport/subfile_assignment.hpp"

namespace bp5 {
namespace {

Bytes encode_numbers(ExtentSpan numbers) { return copy_of(std::as_bytes(numbers)); }

Bytes encode_number(u64 number) { return encode_numbers({&number, 1}); }

u64 number_at(const Bytes& numbers, std::size_t i) {
  return load<u64>(&numbers.at(i * sizeof(u64)));
}

std::size_t compression_threads(const Team& team, const WriteOptions& options) {
  if (options.threads > 0) return options.threads;
  return std::clamp<std::size_t>(usable_processors() / team.ranks_on_node(), 1, 8);
}

}  // namespace

DataWriter::DataWriter(const Directory& directory, Team& team, const WriteOptions& options,
                       const RunSettings& settings, const VariableTable& table, StepLog* log,
                       std::shared_ptr<StepStream> stream)
    : team_(&team),
      table_(&table),
      log_(log),
      stream_(std::move(stream)),
      options_(options),
      settings_(settings),
      subfile_of_(assign_subfiles(team.nodes(), settings.subfile_count)),
      blocks_(compression_threads(team, options)) {
  team.run({
      .activity = "opening the subfiles",
      .contribute =
          [&] {
            open_transport(directory);
            subfile_.emplace(*transport_, subfile_of_[team.rank()], options.alignment);
            join_shared_state();
            return Bytes();
          },
  });
  const Bytes ranks_apart = team.run({
      .activity = "sharing the subfiles",
      .contribute =
          [&] {
            transport_->start();
            return encode_number(can_write_through() ? 0 : 1);
          },
      .decide =
          [&](const Messages& apart) {
            if (options_.durable) log_->sync_names();
            return encode_number(std::ranges::count(apart, encode_number(1)));
          },
  });
  writes_at_commit_ = number_at(ranks_apart, 0) > 0;
  if (shared_memory_) {
    shared_memory_->forget_name();
    if (!writes_at_commit_) subfile_->share(shared().next);
  }
  if (options.aggregation == Aggregation::everyone_writes_serial) find_turn();
  seek_to_committed([] {});
}

void DataWriter::open_transport(const Directory& directory) {
  if (stream_) {
    transport_ = stream_;
    return;
  }
  const std::size_t own = team_->rank();
  if (options_.aggregation != Aggregation::two_level_shm) {
    const auto files = std::make_shared<FileTransport>(directory);
    files->open(subfile_of_[own]);
    transport_ = options_.transport ? options_.transport : files;
    return;
  }
  const Extents group_of = assign_aggregators(team_->nodes(), options_.aggregators);
  Extents subfiles;
  std::size_t member = 0;
  for (std::size_t rank = 0; rank < group_of.size(); ++rank) {
    if (rank == own) member = subfiles.size();
    if (group_of[rank] == group_of[own]) subfiles.push_back(subfile_of_[rank]);
  }
  const std::string name = concat(settings_.token, "-group-", group_of[own]);
  transport_ = std::make_shared<ShmTransport>(directory, name, options_.shm_size, member, subfiles);
}

void DataWriter::join_shared_state() {
  const u64 number = subfile_->number();
  if (std::ranges::count(subfile_of_, number) == 1) return;
  if (any_subfile_spans_nodes(team_->nodes(), subfile_of_)) return;
  try {
    shared_memory_.emplace(concat(settings_.token, "-", number), sizeof(SharedState));
    ++shared().members;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): pending blocks need no shared memory.
  }
}

bool DataWriter::can_write_through() {
  // The caller's transport may call MPI, which the threads that compress must not.
  if (options_.transport || options_.aggregation == Aggregation::data_size_based) return false;
  const u64 members = std::ranges::count(subfile_of_, subfile_->number());
  if (members == 1) return true;
  // Ranks of one machine that run in separate containers each get a segment of their own.
  return options_.aggregation != Aggregation::everyone_writes_serial && shared_memory_ &&
         shared().members == members;
}

void DataWriter::find_turn() {
  const auto [previous, next] = neighbours_of(team_->rank(), team_->nodes());
  if (previous && subfile_of_[*previous] == subfile_->number()) turn_after_ = previous;
  if (next && subfile_of_[*next] == subfile_->number()) turn_before_ = next;
}

void DataWriter::seek_to_committed(const std::function<void()>& prepare) {
  const Bytes sizes = team_->run({
      .activity = "finding the ends of the subfiles",
      .decide =
          [&](const Messages&) {
            prepare();
            return encode_numbers(log_->subfile_sizes());
          },
  });
  subfile_->seek(number_at(sizes, subfile_->number()));
  subfile_->take_end();
  team_->run({.activity = "waiting for the others"});  // None may reserve until all have sought.
}

void DataWriter::begin_step(u64 step) {
  step_ = step;
  if (stream_) {
    stream_->begin_step(step);
    subfile_->seek(0);
  }
  transport_->release_flushed();  // Only now, so that this step takes over the pages.
  start_blocks();
}

void DataWriter::start_blocks() {
  const u32 seed = checksum_seed(settings_.generation, step_, subfile_->number());
  blocks_.begin_step(*subfile_, {options_.checksums ? kTileSize : 0, seed});
}

void DataWriter::write(Slot& slot, ExtentSpan start, const InputArray& input,
                       const Compressor* compressor) {
  if (compressor != nullptr && slot.variable().framed) {
    if (const BlockCut cut(input, compressor, slot.variable()); cut.size() > 1) {
      return blocks_.make_frames(input, cut, compressor, slot.variable(), slot.entry,
                                 [&](const Box& part, const Bytes& frame) {
                                   add_part(slot, start, part);
                                   blocks_.write_frame(frame, slot.entry);
                                 });
    }
  }
  table_->add_block(slot, start, input.view.shape());
  blocks_.write(input, compressor, slot.variable(), slot.entry);
}

void DataWriter::add_part(Slot& slot, ExtentSpan start, Box part) const {
  for (std::size_t axis = 0; axis < std::min(start.size(), part.ndim()); ++axis) {
    part.start[axis] += start[axis];
  }
  table_->add_block(slot, part.start, part.count);
}

void DataWriter::add(Slot& slot, const Put& put) {
  if (writes_at_commit_ ||
      (options_.merging != Merging::none && slot.definition.kind == Kind::global)) {
    pending_.push_back(PendingBlock::of(slot, put, copies_));
  } else {
    write(slot, put.start, put.input, put.compressor.get());
  }
}

void DataWriter::merge_pending(const std::function<void()>& check) {
  if (options_.merging != Merging::node) return;
  const auto contribute = [&] {
    check();
    return Bytes();
  };
  team_->run({.activity = kWritingStep, .contribute = contribute, .aborts = true});
  merge_within_node(pending_, options_.merge_limit, *team_,
                    concat(settings_.token, "-merge-", ++merges_));
}

u64 DataWriter::prepare_pending() {
  if (options_.merging == Merging::rank) merge_within_rank(pending_, options_.merge_limit);
  u64 room = 0;
  const auto add_room = [&](u64 size) {
    room += BlockWriter::room_for(size) + subfile_->alignment_for(size) - kRangeUnit;
  };
  for (PendingBlock& block : pending_) {
    Slot& slot = *block.slot;
    if (!slot.variable().framed) {
      table_->add_block(slot, block.start, block.input.view.shape());
      add_room(block.input.stored_size());
      continue;
    }
    const BlockCut cut(block.input, block.compressor.get(), slot.variable());
    blocks_.make_frames(block.input, cut, block.compressor.get(), slot.variable(), slot.entry,
                        [&](const Box& part, Bytes frame) {
                          add_part(slot, block.start, part);
                          add_room(block.frames.emplace_back(std::move(frame)).size());
                        });
    block.owner.reset();
    block.input.source.reset();
  }
  return room;
}

Extents DataWriter::allot(const Extents& rooms) const {
  const bool balances = options_.aggregation == Aggregation::data_size_based;
  const Extents subfiles =
      balances ? balance_subfiles(rooms, settings_.subfile_count) : subfile_of_;
  Extents next(log_->subfile_sizes().begin(), log_->subfile_sizes().end());
  Extents places;
  const StorageTraits& traits = settings_.traits;
  const bool keeps_nodes_apart = traits.is_far() && team_->ranks_on_node() < team_->size();
  std::map<u64, u64> last_node;  // By subfile.
  for (std::size_t rank = 0; rank < rooms.size(); ++rank) {
    u64 unit = kRangeUnit;
    if (keeps_nodes_apart && rooms[rank] > 0) {
      // A client writes whole pages, and fights other nodes for the lock on a stripe.
      const u64 node = team_->nodes()[rank];
      const auto [last, is_first] = last_node.try_emplace(subfiles[rank], node);
      if (std::exchange(last->second, node) != node || is_first) {
        unit = round_up(rooms[rank] >= traits.alignment ? traits.alignment : 1, kLargestPage);
      }
    }
    const u64 position = round_up(next[subfiles[rank]], unit);
    next[subfiles[rank]] = position + rooms[rank];
    places.insert(places.end(), {subfiles[rank], position});
  }
  return places;
}

void DataWriter::place(const std::function<void()>& check) {
  copies_ = {};
  merge_pending(check);
  if (!writes_at_commit_) return;
  const Bytes places = team_->run({
      .activity = kWritingStep,
      .contribute =
          [&] {
            check();
            return encode_number(prepare_pending());
          },
      .decide =
          [&](const Messages& messages) {
            Extents rooms;
            for (const Bytes& message : messages) rooms.push_back(number_at(message, 0));
            return encode_numbers(allot(rooms));
          },
      .aborts = true,
  });
  subfile_->move_to(number_at(places, 2 * team_->rank()));
  subfile_->seek(number_at(places, 2 * team_->rank() + 1));
  start_blocks();
}

void DataWriter::write_rest() {
  try {
    if (writes_at_commit_) {
      transport_->begin(subfile_->number());
    } else if (options_.merging == Merging::rank) {
      merge_within_rank(pending_, options_.merge_limit);
    }
    for (PendingBlock& next : pending_) {
      const PendingBlock block = std::move(next);
      if (!writes_at_commit_) {
        write(*block.slot, block.start, block.input, block.compressor.get());
      } else if (block.frames.empty()) {
        blocks_.write(block.input, nullptr, block.slot->variable(), block.slot->entry);
      } else {
        for (const Bytes& frame : block.frames) blocks_.write_frame(frame, block.slot->entry);
      }
    }
    pending_.clear();
    blocks_.flush();
  } catch (const std::exception&) {
    settle_quietly();
    throw;
  }
  transport_->settle(options_.durable);
}

WriterRecord DataWriter::finish() {
  team_->in_turn(turn_after_, turn_before_, [&] { write_rest(); });
  return {.subfile = subfile_->number(), .end = subfile_->take_end()};
}

void DataWriter::settle_quietly(bool sync) {
  try {
    transport_->settle(sync);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the step has failed already.
  }
}

void DataWriter::roll_back() {
  pending_.clear();
  copies_ = {};
  settle_quietly();
  // What a node still holds back would later land on the bytes that another has written there.
  if (settings_.traits.kind == StorageKind::nfs && !options_.transport) settle_quietly(true);
  seek_to_committed([&] { log_->roll_back(); });
}

}  // namespace bp5
