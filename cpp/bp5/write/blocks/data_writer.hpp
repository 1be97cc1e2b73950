#pragma once

#include "bp5/comm/team.hpp"
#include "bp5/storage/shared_memory.hpp"
#include "bp5/write/blocks/block_writer.hpp"
#include "bp5/write/blocks/pending_block.hpp"
#include "bp5/write/blocks/step_stream.hpp"
#include "bp5/write/input/options.hpp"

namespace bp5 {

/// What rank 0 tells the others when the dataset is opened.
struct RunSettings {
  u64 subfile_count = 1;
  u64 first_step = 0;
  u64 token = 0;  ///< Tells this run's shared memory from any other.
  u32 generation = 0;
  bool column_major = false;
  StorageTraits traits;
};

/// A rank's blocks on their way into a subfile. They are written as they come if the ranks of each
/// subfile can share a counter and the strategy allows it. Otherwise they are pending until the
/// step ends and rank 0 places them. Blocks that may be merged are pending in any case.
class DataWriter {
 public:
  /// Collective. Borrows `team`, `table` and `log`, which only rank 0 has. `stream` may be null.
  DataWriter(const Directory& directory, Team& team, const WriteOptions& options,
             const RunSettings& settings, const VariableTable& table, StepLog* log,
             std::shared_ptr<StepStream> stream);

  void begin_step(u64 step);
  void add(Slot& slot, const Put& put);
  /// Whether `add` would return without waiting for anything.
  bool is_quick(u64 size) const { return blocks_.has_room_for(size); }

  /// Collective. Runs `check` first, on whose failure every rank throws.
  void place(const std::function<void()>& check);
  /// Collective. Writes what is left, and tells where it went.
  WriterRecord finish();
  /// Collective. Discards the step.
  void roll_back();
  bool flush_some() { return transport_->flush_some(); }
  void close() { transport_->close(); }

 private:
  /// Zeroed memory is a valid atomic, and a lock-free one works across processes.
  struct SharedState {
    static_assert(std::atomic<u64>::is_always_lock_free);
    std::atomic<u64> members;
    std::atomic<u64> next;
  };

  void open_transport(const Directory& directory);
  void join_shared_state();
  void find_turn();
  SharedState& shared() { return *reinterpret_cast<SharedState*>(shared_memory_->data()); }
  bool can_write_through();
  /// Collective. Rank 0 runs `prepare` first.
  void seek_to_committed(const std::function<void()>& prepare);
  void start_blocks();

  void write(Slot& slot, ExtentSpan start, const InputArray& input, const Compressor* compressor);
  /// Notes the extents of a part of the block that lies at `start`.
  void add_part(Slot& slot, ExtentSpan start, Box part) const;
  /// Collective.
  void merge_pending(const std::function<void()>& check);
  /// Returns the room that the pending blocks need.
  u64 prepare_pending();
  /// On rank 0: a subfile and a position for each rank.
  Extents allot(const Extents& rooms) const;
  void write_rest();
  void settle_quietly(bool sync = false);

  Team* team_;
  const VariableTable* table_;
  StepLog* log_;
  std::shared_ptr<StepStream> stream_;
  WriteOptions options_;
  RunSettings settings_;
  u64 step_ = 0;
  u64 merges_ = 0;  ///< Gives each its own shared memory.
  Extents subfile_of_;
  /// This rank's neighbours, if the ranks of a subfile take turns.
  std::optional<std::size_t> turn_after_;
  std::optional<std::size_t> turn_before_;
  std::optional<SharedMemory> shared_memory_;
  std::shared_ptr<Transport> transport_;
  std::optional<Subfile> subfile_;
  bool writes_at_commit_ = false;
  std::vector<PendingBlock> pending_;
  CopyArena copies_;
  BlockWriter blocks_;
};

/// What the ranks are doing from the end of a step's puts until it is committed.
inline constexpr std::string_view kWritingStep = "writing a step";

}  // namespace bp5
