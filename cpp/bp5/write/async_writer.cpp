#include "bp5/write/async_writer.hpp"

namespace bp5 {

AsyncWriter::AsyncWriter(const Directory& directory, std::shared_ptr<Team> team,
                         std::shared_ptr<Team> background_team, const WriteOptions& options,
                         const AsyncOptions& async_options, Queue queue, std::string key)
    : team_(std::move(team)),
      options_(options),
      gives_way_(async_options.gives_way),
      queue_(std::move(queue)),
      key_(std::move(key)),
      background_(std::make_shared<Background>(async_options.pool_size)),
      variables_(false, false) {
  opening_ = new_task();
  if (options.mode != WriteMode::append) step_ = 0;
  queue_.submit(key_, [=, background = background_, task = opening_,
                       ranks = std::move(background_team)]() mutable {
    background->open(*task, directory, std::move(ranks), options);
  });
}

std::shared_ptr<Task> AsyncWriter::new_task() {
  return last_task_ = tasks_.emplace_back(std::make_shared<Task>());
}

void AsyncWriter::submit() {
  if (batch_.empty()) return;
  const auto orders = std::make_shared<std::vector<Order>>(std::exchange(batch_, {}));
  queue_.submit(key_, [orders, background = background_] {
    for (Order& order : *orders) background->carry_out(order);
  });
}

u64 AsyncWriter::step() {
  if (!step_) {
    opening_->wait();
    step_ = background_->step_count;
  }
  return *step_;
}

std::vector<std::string> AsyncWriter::warnings() {
  opening_->wait();
  return background_->warnings;
}

Task* AsyncWriter::setback() {
  while (!tasks_.empty() && tasks_.front()->state() == Task::State::done) tasks_.pop_front();
  return !tasks_.empty() && tasks_.front()->is_finished() ? tasks_.front().get() : nullptr;
}

/// Waits for all tasks, lets the steps from now on run again, and throws what is not seen yet.
void AsyncWriter::recover() {
  const Profiling profiling(options_.profile.get());
  const Timed timed(Activity::waiting);
  submit();
  queue_.wait(key_);
  if (setback() == nullptr) return;
  step_ = background_->step_count;
  std::shared_ptr<Task> unseen;
  for (const std::shared_ptr<Task>& task : std::exchange(tasks_, {})) {
    if (!unseen && task->state() == Task::State::failed && !task->is_seen.exchange(true))
      unseen = task;
  }
  batch_.emplace_back(order::Resume());
  variables_ = {false, false};
  attributes_ = {};
  if (unseen) unseen->rethrow();
}

void AsyncWriter::wait() {
  if (!phase_.is_in_step) return recover();
  submit();
  queue_.wait(key_);
}

void AsyncWriter::begin_step() {
  phase_.require_no_step();
  const Task* const task = setback();
  if (task != nullptr && (team_->size() == 1 || task->is_seen)) recover();
  step();
  batch_.emplace_back(order::Begin());
  phase_.is_in_step = true;
}

bool AsyncWriter::is_quick(const Put& put) const {
  const u64 size = put.cells.stored_size();
  return !put.compressor && size < BlockWriter::kSmallBlock && background_->pool.has_room_for(size);
}

bool AsyncWriter::put(const Put& put) {
  phase_.require_step();
  const Profiling profiling(options_.profile.get());
  const bool is_framed = variables_.admit(put).variable().framed;
  auto block = std::make_unique<order::Block>(order::Block{put,
                                                           std::string(put.name),
                                                           std::string(put.text),
                                                           {put.shape.begin(), put.shape.end()},
                                                           {put.start.begin(), put.start.end()}});
  Pool& pool = background_->pool;
  const bool is_text = put.cells.dtype == DType::string;
  const u64 size = is_text || put.lender ? 0 : put.cells.stored_size();
  const bool fits = pool.can_hold(size);
  if (fits) {
    if (!pool.has_room_for(size)) submit();
    block->loan = pool.take(size);
  }
  if (fits && size > 0) {
    put.cells.load(0, put.cells.view.cells(), block->loan.data);
    block->put.cells = put.cells.relocated(block->loan.data);
  }
  batch_.emplace_back(std::move(block));
  if (!fits || !gives_way_) submit();
  if (!fits) queue_.wait(key_);
  return !put.compressor || is_value(put.kind) || is_framed;
}

void AsyncWriter::resize(const std::string& name, const Extents& shape) {
  phase_.require_step();
  variables_.resize(name, shape);
  batch_.emplace_back(order::Resize{name, shape});
}

void AsyncWriter::set_attribute(Attribute attribute, bool with_step) {
  with_step ? phase_.require_step() : phase_.require_open();
  attributes_.set(attribute, with_step);
  batch_.emplace_back(order::SetAttribute{std::move(attribute), with_step});
}

void AsyncWriter::agree(std::string_view activity, const std::string& failure) {
  const Profiling profiling(options_.profile.get());
  team_->run({
      .activity = activity,
      .contribute =
          [&] { return failure.empty() ? Bytes() : throw Error(Fault::aborted, failure); },
      .aborts = true,
  });
}

void AsyncWriter::end_step(Order order, bool is_kept) {
  phase_.is_in_step = false;
  variables_.end_step(is_kept);
  is_kept ? attributes_.commit(attributes_.all()) : attributes_.drop_step();
  batch_.push_back(std::move(order));
  submit();
}

void AsyncWriter::commit() {
  phase_.require_step();
  const Task* const task = setback();
  try {
    const bool has_failed = task != nullptr && task->state() == Task::State::failed;
    agree(kWritingStep, has_failed ? "an earlier step has failed" : "");
  } catch (const std::exception&) {
    end_step(order::Abort(), false);
    recover();
    throw;
  }
  step_ = step() + 1;
  end_step(order::Commit{new_task()}, true);
}

void AsyncWriter::abort(const std::string& cause) {
  phase_.require_step();
  try {
    agree(kWritingStep, cause.empty() ? "it aborted the step" : cause);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller has an exception of its own.
  }
  end_step(order::Abort(), false);
  queue_.wait(key_);
}

void AsyncWriter::finish(bool is_collective) {
  phase_ = {.is_open = false};
  batch_.emplace_back(order::Close{new_task(), is_collective});
  submit();
}

void AsyncWriter::close() {
  if (!phase_.is_open) return;
  try {
    if (phase_.is_in_step) abort("it closed the dataset within the step");
    if (!team_->is_broken()) agree("closing the dataset", "");
  } catch (const std::exception&) {
    finish(false);
    throw;
  }
  finish(!team_->is_broken());
}

void AsyncWriter::abandon() {
  if (phase_.is_open) finish(false);
}

}  // namespace bp5
