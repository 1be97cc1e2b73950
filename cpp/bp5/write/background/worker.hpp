// The half of an asynchronous writer that lives on the queue's thread.
#pragma once

#include <variant>

#include "bp5/base/queue.hpp"
#include "bp5/write/background/copy_ring.hpp"
#include "bp5/write/sync_writer.hpp"

namespace bp5 {

/// The calls of `Output`, with all that they need to be carried out later.
namespace order {

struct Begin {};
struct Block {
  Put put;  ///< Its name, text, shape and start are set from the following when it is due.
  std::string name;
  std::string text;
  Extents shape;
  Extents start;
  Pool::Loan loan;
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

}  // namespace order

using Order =
    std::variant<order::Begin, std::unique_ptr<order::Block>, order::Resize, order::SetAttribute,
                 order::Commit, order::Abort, order::Resume, order::Close>;

/// A step that fails cancels those after it, until it is told to resume. Even then, every rank
/// ends every step, so the ranks stay in step whenever each of them learns of a failure.
class Background {
 public:
  explicit Background(u64 pool_size) : pool(pool_size) {}

  void open(Task& task, const Directory& directory, std::shared_ptr<Team> team,
            const WriteOptions& options);
  void carry_out(Order& order);
  /// Parallel file systems send their pages off by themselves.
  bool flush_some() { return writer_ && is_local_ && !is_in_step_ && writer_->flush_some(); }

  // For the caller's thread too.
  Pool pool;
  std::atomic<u64> step_count = 0;
  std::vector<std::string> warnings;  ///< Set by the time that opening has finished.

 private:
  void obey(order::Begin& order);
  void obey(std::unique_ptr<order::Block>& order);
  void obey(order::Resize& order);
  void obey(order::SetAttribute& order);
  void obey(order::Commit& order);
  void obey(order::Abort& order);
  void obey(order::Resume& order);
  void obey(order::Close& order);
  /// Runs `action` unless the step is lost, which it is if `action` throws.
  void within_step(const std::function<void(Writer&)>& action);
  void discard_step();

  std::optional<Writer> writer_;
  std::exception_ptr open_failure_;
  std::exception_ptr step_failure_;
  std::exception_ptr attribute_failure_;  ///< Of one outside a step. The next end throws it.
  bool is_local_ = false;
  bool is_in_step_ = false;
  bool is_halted_ = false;
  bool is_step_cancelled_ = false;
};

}  // namespace bp5
