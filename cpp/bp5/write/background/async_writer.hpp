#pragma once

#include <deque>

#include "bp5/write/background/worker.hpp"

namespace bp5 {

struct AsyncOptions {
  u64 ring_size = 256 * kMiB;
  /// Whether the worker waits for the end of the step or a full ring, so that it takes neither
  /// processor nor memory bandwidth from the caller's puts.
  bool gives_way = true;
  /// Whether the worker uses the time between steps as `WriteBehind` describes.
  bool writes_behind = true;
};

/// Checks and copies on the caller's thread, and queues the rest.
///
/// Opening, committing and closing return before they are done. Their failures are thrown once: by
/// `wait`, or else by `commit` on all ranks at the same step or, for a rank alone, by `begin_step`.
///
/// Every wait can be interrupted, which leaves the committed steps in the queue. An interrupted put
/// stores nothing. If its block is larger than the ring, it dooms the step.
class AsyncWriter final : public Writer {
 public:
  /// Collective. `team` is for the caller's thread, and `worker_team` for the queue's.
  AsyncWriter(const Directory& directory, std::shared_ptr<Team> team,
              std::shared_ptr<Team> worker_team, const WriteOptions& options,
              const AsyncOptions& async_options, Queue queue, std::string key);

  /// Counts on the success of the steps that are queued. When appending, it waits for the opening.
  u64 step() override;
  /// Waits for the opening.
  std::vector<std::string> warnings() override;
  std::vector<Attribute> earlier_attributes() override;
  void begin_step() override;
  /// A lent input must stay until the step's task has finished, or `abort` has returned.
  bool put(const Put& put) override;
  bool is_quick(const Put& put) const override;
  void resize(const std::string& name, const Extents& shape) override;
  void set_attribute(Attribute attribute, bool with_step) override;
  void commit() override;
  void abort(const std::string& cause) override;
  void close() override;
  void abandon() override;
  bool can_be_reentered() const override { return is_waiting_; }

  /// Of the last opening, commit or closing.
  const std::shared_ptr<Task>& last_task() const { return last_task_; }
  /// Until all that is queued has finished. Outside a step, it throws the first unseen failure.
  void wait();

 private:
  std::shared_ptr<Task> new_task();
  void submit();
  /// As `SyncWriter::earlier`. When appending, it waits for the opening.
  EarlierAttributes* earlier();
  /// Other calls may come in between, so the state must be whole before, and checked afterwards.
  void wait_reentrantly(const std::function<void()>& wait);
  void await_queue();
  void await_room_for(const Put& put);
  /// Returns false if the ring is too small, so that the caller must wait for the block itself.
  bool take_copy(command::Block& block, bool is_framed);
  /// Collective. Throws on all ranks if `failure` is set on one.
  void agree(std::string_view activity, const std::string& failure);
  /// The first task that has failed or was cancelled, or null.
  Task* setback();
  void recover();
  /// Collective.
  void discard_step(const std::string& cause);
  void end_step(Command command, bool is_kept);
  void finish(bool is_collective);

  std::shared_ptr<Team> team_;
  WriteOptions options_;
  bool gives_way_;
  bool writes_behind_;
  Queue queue_;
  std::string key_;
  std::shared_ptr<Worker> worker_;
  std::vector<Command> batch_;
  std::deque<std::shared_ptr<Task>> tasks_;  ///< Since the last that is known to have succeeded.
  std::shared_ptr<Task> opening_;
  std::shared_ptr<Task> last_task_;
  /// What this rank has put, for refusing at once what the worker would refuse later.
  VariableTable variables_;
  PendingAttributes attributes_;
  Phase phase_;
  std::optional<u64> step_;
  std::shared_ptr<StopFlag> step_stop_;
  bool has_borrowed_ = false;  ///< Whether any input was lent.
  bool is_waiting_ = false;
};

}  // namespace bp5
