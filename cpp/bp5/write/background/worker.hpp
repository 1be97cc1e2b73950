// The half of an asynchronous writer that lives on the queue's thread.
#pragma once

#include <variant>

#include "bp5/base/interrupt.hpp"
#include "bp5/base/queue.hpp"
#include "bp5/write/background/copy_ring.hpp"
#include "bp5/write/sync_writer.hpp"

namespace bp5 {

/// The calls of `Writer`, with all that they need to be carried out later.
namespace command {

struct Begin {
  /// Set once the step is given up. Its blocks are then skipped, and it cannot be committed.
  std::shared_ptr<const StopFlag> stop;
};
struct Block {
  Put put;  ///< Its name, text, shape and start are set from the following when it is due.
  std::string name;
  std::string text;
  Extents shape;
  Extents start;
  CopyRing::Loan loan;
  std::exception_ptr failure;  ///< Of copying, which dooms the step.
};
struct Resize {
  std::string name;
  Extents shape;
};
struct SetAttribute {
  Attribute attribute;
  bool with_step = false;
};
struct Commit {
  std::shared_ptr<Task> task;
};
struct Abort {};
/// Ends the cancelling of steps that a failure has begun.
struct Resume {};
struct Close {
  std::shared_ptr<Task> task;
  bool is_collective = true;
};

}  // namespace command

using Command = std::variant<command::Begin, std::unique_ptr<command::Block>, command::Resize,
                             command::SetAttribute, command::Commit, command::Abort,
                             command::Resume, command::Close>;

/// A step that fails cancels those after it, until it is told to resume. Even then, every rank
/// ends every step, so the ranks stay in step whenever each of them learns of a failure.
class Worker {
 public:
  explicit Worker(u64 ring_size) : ring(ring_size) {}

  void open(Task& task, const Directory& directory, std::shared_ptr<Team> team,
            const WriteOptions& options);
  void execute(Command& command);
  /// Parallel file systems send their pages off by themselves.
  bool flush_some() { return writer_ && is_local_ && !is_in_step_ && writer_->flush_some(); }

  // For the caller's thread too.
  CopyRing ring;
  std::atomic<u64> step_count = 0;
  // These are set by the time that opening has finished.
  std::vector<std::string> warnings;
  std::shared_ptr<EarlierAttributes> earlier;

 private:
  void handle(command::Begin& command);
  void handle(std::unique_ptr<command::Block>& command);
  void handle(command::Resize& command);
  void handle(command::SetAttribute& command);
  void handle(command::Commit& command);
  void handle(command::Abort& command);
  void handle(command::Resume& command);
  void handle(command::Close& command);
  /// Runs `action` unless the step is lost, which it is if `action` throws.
  void within_step(const std::function<void(SyncWriter&)>& action);
  void discard_step();

  std::optional<SyncWriter> writer_;
  std::shared_ptr<const StopFlag> step_stop_;
  std::exception_ptr open_failure_;
  std::exception_ptr step_failure_;
  std::exception_ptr attribute_failure_;  ///< Of one outside a step. The next end throws it.
  bool is_local_ = false;
  bool is_in_step_ = false;
  bool is_halted_ = false;
  bool is_step_cancelled_ = false;
};

}  // namespace bp5
