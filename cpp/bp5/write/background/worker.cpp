#include "bp5/write/background/worker.hpp"

namespace bp5 {

void Worker::open(Task& task, const Directory& directory, std::shared_ptr<Team> team,
                  const WriteOptions& options) {
  task.run([&] {
    try {
      SyncWriter& writer = writer_.emplace(directory, std::move(team), options);
      step_count = writer.step();
      warnings = writer.warnings();
      earlier = writer.earlier();
      is_local_ = !writer.traits().is_far();
    } catch (const std::exception&) {
      open_failure_ = std::current_exception();
      is_halted_ = true;
      throw;
    }
  });
}

void Worker::execute(Command& command) {
  std::visit([this](auto& specific) { handle(specific); }, command);
}

void Worker::within_step(const std::function<void(SyncWriter&)>& action) {
  if (!writer_ || step_failure_ || is_step_cancelled_) return;
  try {
    action(*writer_);
  } catch (const std::exception&) {
    step_failure_ = std::current_exception();
  }
}

void Worker::handle(command::Begin& command) {
  step_stop_ = command.stop;
  step_failure_ = open_failure_;
  is_step_cancelled_ = false;
  within_step([&](SyncWriter& writer) {
    writer.begin_step();
    is_in_step_ = true;
  });
  is_step_cancelled_ = is_halted_;
}

void Worker::handle(std::unique_ptr<command::Block>& command) {
  within_step([&](SyncWriter& writer) {
    if (command->failure) std::rethrow_exception(command->failure);
    step_stop_->throw_if_set();
    const InterruptCheck check = step_stop_->check();
    Put& put = command->put;
    put.name = command->name;
    put.text = command->text;
    put.shape = command->shape;
    put.start = command->start;
    writer.put(put);
  });
  if (command->loan.data != nullptr) ring.give_back(command->loan);
  command.reset();
}

void Worker::handle(command::Resize& command) {
  within_step([&](SyncWriter& writer) { writer.resize(command.name, command.shape); });
}

void Worker::handle(command::SetAttribute& command) {
  const auto set = [&](SyncWriter& writer) {
    writer.set_attribute(std::move(command.attribute), command.with_step);
  };
  if (command.with_step) return within_step(set);
  try {
    if (writer_) set(*writer_);
  } catch (const std::exception&) {
    if (!attribute_failure_) attribute_failure_ = std::current_exception();
  }
}

void Worker::discard_step() {
  if (writer_ && std::exchange(is_in_step_, false)) writer_->abort("the step was cancelled");
}

void Worker::handle(command::Commit& command) {
  if (is_step_cancelled_) command.task->cancel();
  within_step([&](SyncWriter& /*writer*/) { step_stop_->throw_if_set(); });
  const bool has_run = command.task->run([&] {
    is_halted_ = true;  // Stays so if anything throws.
    if (!step_failure_) step_failure_ = std::exchange(attribute_failure_, nullptr);
    if (!writer_ || !std::exchange(is_in_step_, false)) std::rethrow_exception(step_failure_);
    if (step_failure_) writer_->doom_step(step_failure_);
    writer_->commit();
    step_count = writer_->step();
    is_halted_ = false;
  });
  if (!has_run) discard_step();
}

void Worker::handle(command::Abort& /*command*/) { discard_step(); }

void Worker::handle(command::Resume& /*command*/) { is_halted_ = false; }

void Worker::handle(command::Close& command) {
  ring.trim();
  command.task->run([&] {
    if (writer_) command.is_collective ? writer_->close() : writer_->abandon();
    if (attribute_failure_) std::rethrow_exception(attribute_failure_);
  });
  writer_.reset();
}

}  // namespace bp5
