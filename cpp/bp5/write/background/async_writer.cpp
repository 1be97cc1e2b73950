#include "bp5/write/background/async_writer.hpp"

namespace bp5 {
namespace {

/// A copy of the compressed stream that another source has made.
class CopiedStream final : public ArraySource {
 public:
  CopiedStream(ByteSpan stream, Bytes bounds)
      : owned_(stream.begin(), stream.end()), stream_(owned_), bounds_(std::move(bounds)) {}
  CopiedStream(ArraySource& source, MutableBytes room) : stream_(room) {
    for (u64 at = 0; at < room.size();) {
      at = std::ranges::copy(source.encoded_from(at), &room[at]).out - room.data();
    }
    bounds_ = source.bounds();
  }

  ByteSpan cells_from(u64 /*offset*/) override {
    fail(Fault::bad_value,
         "a block was compressed on its device, but must be stored without compression");
  }
  bool has_bounds() const override { return true; }
  Bytes bounds() override { return bounds_; }
  u64 encoded_size() override { return stream_.size(); }
  ByteSpan encoded_from(u64 offset) override { return stream_.subspan(offset); }
  std::shared_ptr<ArraySource> snapshot() override {
    return std::make_shared<CopiedStream>(stream_, bounds_);
  }

 private:
  Bytes owned_;
  ByteSpan stream_;
  Bytes bounds_;
};

bool needs_copy(const Put& put) { return put.input.dtype != DType::string && !put.lender; }

/// The length of the stream to be copied in place of the input, or 0.
u64 source_stream_size(const Put& put) {
  constexpr u64 kSurelySaved = kKiB;  // More than any frame's head.
  if (!put.input.source || !put.compressor) return 0;
  const u64 size = put.input.source->encoded_size();
  return size + kSurelySaved < put.input.stored_size() ? size : 0;
}

}  // namespace

AsyncWriter::AsyncWriter(const Directory& directory, std::shared_ptr<Team> team,
                         std::shared_ptr<Team> worker_team, const WriteOptions& options,
                         const AsyncOptions& async_options, Queue queue, std::string key)
    : team_(std::move(team)),
      options_(options),
      gives_way_(async_options.gives_way),
      writes_behind_(async_options.writes_behind),
      queue_(std::move(queue)),
      key_(std::move(key)),
      worker_(std::make_shared<Worker>(async_options.ring_size)),
      variables_(false, false) {
  opening_ = new_task();
  if (options.mode != WriteMode::append) step_ = 0;
  queue_.submit(key_,
                [=, worker = worker_, task = opening_, ranks = std::move(worker_team)]() mutable {
                  worker->open(*task, directory, std::move(ranks), options);
                });
}

std::shared_ptr<Task> AsyncWriter::new_task() {
  return last_task_ = tasks_.emplace_back(std::make_shared<Task>());
}

void AsyncWriter::submit() {
  if (batch_.empty()) return;
  const auto commands = std::make_shared<std::vector<Command>>(std::exchange(batch_, {}));
  const auto execute = [commands, worker = worker_] {
    for (Command& command : *commands) worker->execute(command);
  };
  const auto flush_some = [worker = std::weak_ptr(worker_)] {
    const auto alive = worker.lock();
    return alive && alive->flush_some();
  };
  queue_.submit(key_, execute, writes_behind_ ? flush_some : std::function<bool()>());
}

void AsyncWriter::wait_reentrantly(const std::function<void()>& wait) {
  const bool was_waiting = std::exchange(is_waiting_, true);
  try {
    wait();
  } catch (const std::exception&) {
    is_waiting_ = was_waiting;
    throw;
  }
  is_waiting_ = was_waiting;
}

void AsyncWriter::await_queue() {
  submit();
  wait_reentrantly([&] { queue_.wait(key_); });
}

u64 AsyncWriter::step() {
  if (!step_) {
    wait_reentrantly([&] { opening_->wait(); });
    if (!step_) step_ = worker_->step_count;
  }
  return *step_;
}

std::vector<std::string> AsyncWriter::warnings() {
  wait_reentrantly([&] { opening_->wait(); });
  return worker_->warnings;
}

EarlierAttributes* AsyncWriter::earlier() {
  if (options_.mode != WriteMode::append) return nullptr;
  step();
  return worker_->earlier.get();
}

std::vector<Attribute> AsyncWriter::earlier_attributes() {
  if (earlier() == nullptr) return {};
  phase_.require_open();
  return earlier()->all();
}

Task* AsyncWriter::setback() {
  while (!tasks_.empty() && tasks_.front()->state() == Task::State::done) tasks_.pop_front();
  return !tasks_.empty() && tasks_.front()->is_finished() ? tasks_.front().get() : nullptr;
}

/// Waits for all tasks, lets the steps from now on run again, and throws what is not seen yet.
void AsyncWriter::recover() {
  const Profiling profiling(options_.profile.get());
  const Timed timed(Activity::waiting);
  for (std::shared_ptr<Task> awaited; awaited != last_task_;) {
    awaited = last_task_;
    await_queue();
  }
  if (setback() == nullptr || phase_.is_in_step) return;
  step_ = worker_->step_count;
  std::shared_ptr<Task> unseen;
  for (const std::shared_ptr<Task>& task : std::exchange(tasks_, {})) {
    if (!unseen && task->state() == Task::State::failed && !task->is_seen.exchange(true))
      unseen = task;
  }
  batch_.emplace_back(command::Resume());
  variables_ = {false, false};
  attributes_ = {};
  if (unseen) unseen->rethrow();
}

void AsyncWriter::wait() {
  if (!phase_.is_in_step) return recover();
  await_queue();
}

void AsyncWriter::begin_step() {
  phase_.require_no_step();
  const Task* const task = setback();
  if (task != nullptr && (team_->size() == 1 || task->is_seen)) recover();
  step();
  phase_.require_no_step();
  step_stop_ = std::make_shared<StopFlag>();
  batch_.emplace_back(command::Begin{step_stop_});
  phase_.is_in_step = true;
}

bool AsyncWriter::is_quick(const Put& put) const {
  const u64 size = put.input.stored_size();
  return !put.compressor && !put.input.source && size < BlockWriter::kSmallBlock &&
         worker_->ring.can_hold(size) && worker_->ring.has_room_for(size);
}

void AsyncWriter::await_room_for(const Put& put) {
  CopyRing& ring = worker_->ring;
  u64 size = needs_copy(put) ? put.input.stored_size() : 0;
  if (ring.has_room_for(size)) return;
  if (const u64 stream_size = size > 0 ? source_stream_size(put) : 0) size = stream_size;
  while (ring.can_hold(size) && !ring.has_room_for(size)) {
    submit();
    ring.await_room_for(size, kInterruptPause);
    wait_reentrantly(heed_interrupts);
    phase_.require_step();
  }
}

bool AsyncWriter::take_copy(command::Block& block, bool is_framed) {
  InputArray& input = block.put.input;
  const bool is_copied = needs_copy(block.put);
  const u64 stream_size = is_copied && is_framed ? source_stream_size(block.put) : 0;
  const u64 size = stream_size > 0 ? stream_size : input.stored_size() * (is_copied ? 1 : 0);
  CopyRing& ring = worker_->ring;
  if (!ring.can_hold(size)) return false;
  if (!ring.has_room_for(size)) submit();
  block.loan = ring.take(size);
  block.put.owner.reset();
  if (stream_size > 0) {
    input.source =
        std::make_shared<CopiedStream>(*input.source, MutableBytes(block.loan.data, size));
  } else if (is_copied) {
    if (size > 0) input.load(0, input.view.cells(), block.loan.data);
    input = input.relocated(block.loan.data);
  }
  return true;
}

bool AsyncWriter::put(const Put& put) {
  phase_.require_step();
  const Profiling profiling(options_.profile.get());
  await_room_for(put);
  if (put.lender) has_borrowed_ = true;
  const bool is_framed = variables_.admit(put).variable().framed;
  auto block =
      std::make_unique<command::Block>(command::Block{put,
                                                      std::string(put.name),
                                                      std::string(put.text),
                                                      {put.shape.begin(), put.shape.end()},
                                                      {put.start.begin(), put.start.end()}});
  bool fits = false;
  try {
    fits = take_copy(*block, is_framed);
  } catch (const std::exception&) {
    block->failure = std::current_exception();  // The worker gives the loan back.
    batch_.emplace_back(std::move(block));
    throw;
  }
  batch_.emplace_back(std::move(block));
  if (!gives_way_) submit();
  if (!fits) {
    const std::shared_ptr<StopFlag> stop = step_stop_;
    try {
      await_queue();
    } catch (const std::exception&) {
      stop->set();  // The caller may now change the input, which the worker has yet to read.
      throw;
    }
  }
  return !put.compressor || is_value(put.kind) || is_framed;
}

void AsyncWriter::resize(const std::string& name, const Extents& shape) {
  phase_.require_step();
  variables_.resize(name, shape);
  batch_.emplace_back(command::Resize{name, shape});
}

void AsyncWriter::set_attribute(Attribute attribute, bool with_step) {
  with_step ? phase_.require_step() : phase_.require_open();
  try {
    if (EarlierAttributes* const known = earlier()) known->check(attribute);
  } catch (const Error& error) {
    if (error.fault() == Fault::bad_type) throw;  // Otherwise the worker tries to read them again.
  }
  attributes_.set(attribute, with_step);
  batch_.emplace_back(command::SetAttribute{std::move(attribute), with_step});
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

void AsyncWriter::end_step(Command command, bool is_kept) {
  phase_.is_in_step = false;
  if (!is_kept) step_stop_->set();
  variables_.end_step(is_kept);
  is_kept ? attributes_.commit(attributes_.all()) : attributes_.drop_step();
  batch_.push_back(std::move(command));
  submit();
}

void AsyncWriter::commit() {
  phase_.require_step();
  const Task* const task = setback();
  try {
    const bool has_failed = task != nullptr && task->state() == Task::State::failed;
    agree(kWritingStep, has_failed ? "an earlier step has failed" : "");
  } catch (const std::exception&) {
    end_step(command::Abort(), false);
    recover();
    throw;
  }
  step_ = step() + 1;
  end_step(command::Commit{new_task()}, true);
}

void AsyncWriter::discard_step(const std::string& cause) {
  try {
    agree(kWritingStep, cause.empty() ? "it aborted the step" : cause);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller has an exception of its own.
  }
  end_step(command::Abort(), false);
}

void AsyncWriter::abort(const std::string& cause) {
  phase_.require_step();
  discard_step(cause);
  if (has_borrowed_) await_queue();
}

void AsyncWriter::finish(bool is_collective) {
  phase_ = {.is_open = false};
  batch_.emplace_back(command::Close{new_task(), is_collective});
  submit();
}

void AsyncWriter::close() {
  if (!phase_.is_open) return;
  try {
    if (phase_.is_in_step) discard_step("it closed the dataset within the step");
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
