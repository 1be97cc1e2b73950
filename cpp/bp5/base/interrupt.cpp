#include "bp5/base/interrupt.hpp"

#include "bp5/base/error.hpp"

namespace bp5 {
namespace {

thread_local const InterruptCheck* innermost_check = nullptr;

}  // namespace

InterruptCheck::InterruptCheck(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost_check, this)) {}

InterruptCheck::~InterruptCheck() { innermost_check = outer_; }

void heed_interrupts() {
  for (const InterruptCheck* scope = innermost_check; scope != nullptr; scope = scope->outer_)
    scope->check_();
}

bool can_be_interrupted() { return innermost_check != nullptr; }

void StopFlag::throw_if_set() const {
  if (is_set_) fail(Fault::aborted, "the work was interrupted");
}

}  // namespace bp5
