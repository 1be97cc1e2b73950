#include "bp5/write/background/worker.hpp"

namespace bp5 {

void Background::open(Task& task, const Directory& directory, std::shared_ptr<Team> team,
                      const WriteOptions& options) {
  task.run([&] {
    try {
      Writer& writer = writer_.emplace(directory, std::move(team), options);
      step_count = writer.step();
      warnings = writer.warnings();
      is_local_ = !directory.file_system->is_parallel(directory.path);
    } catch (const std::exception&) {
      open_failure_ = std::current_exception();
      is_halted_ = true;
      throw;
    }
  });
}

void Background::carry_out(Order& order) {
  std::visit([this](auto& specific) { obey(specific); }, order);
}

void Background::within_step(const std::function<void(Writer&)>& action) {
  if (!writer_ || step_failure_ || is_step_cancelled_) return;
  try {
    action(*writer_);
  } catch (const std::exception&) {
    step_failure_ = std::current_exception();
  }
}

void Background::obey(order::Begin& /*order*/) {
  step_failure_ = open_failure_;
  is_step_cancelled_ = false;
  within_step([&](Writer& writer) {
    writer.begin_step();
    is_in_step_ = true;
  });
  is_step_cancelled_ = is_halted_;
}

void Background::obey(std::unique_ptr<order::Block>& order) {
  within_step([&](Writer& writer) {
    if (order->failure) std::rethrow_exception(order->failure);
    Put& put = order->put;
    put.name = order->name;
    put.text = order->text;
    put.shape = order->shape;
    put.start = order->start;
    writer.put(put);
  });
  if (order->loan.data != nullptr) pool.give_back(order->loan);
  order.reset();
}

void Background::obey(order::Resize& order) {
  within_step([&](Writer& writer) { writer.resize(order.name, order.shape); });
}

void Background::obey(order::SetAttribute& order) {
  const auto set = [&](Writer& writer) {
    writer.set_attribute(std::move(order.attribute), order.with_step);
  };
  if (order.with_step) return within_step(set);
  try {
    if (writer_) set(*writer_);
  } catch (const std::exception&) {
    if (!attribute_failure_) attribute_failure_ = std::current_exception();
  }
}

void Background::discard_step() {
  if (writer_ && std::exchange(is_in_step_, false)) writer_->abort("the step was cancelled");
}

void Background::obey(order::Commit& order) {
  if (is_step_cancelled_) order.task->cancel();
  const bool has_run = order.task->run([&] {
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

void Background::obey(order::Abort& /*order*/) { discard_step(); }

void Background::obey(order::Resume& /*order*/) { is_halted_ = false; }

void Background::obey(order::Close& order) {
  pool.trim();
  order.task->run([&] {
    if (writer_) order.is_collective ? writer_->close() : writer_->abandon();
    if (attribute_failure_) std::rethrow_exception(attribute_failure_);
  });
  writer_.reset();
}

}  // namespace bp5
