#pragma once

#include "bp5/write/journal/step_log.hpp"
#include "bp5/write/transport/transport.hpp"

namespace bp5 {

/// Takes the steps in place of a dataset's files. Each rank is a subfile, which begins anew in
/// each step.
class StepStream : public StepLog, public Transport {
 public:
  virtual void begin_step(u64 step) = 0;
  /// On rank 0: the steps whose data are still wanted.
  virtual Extents wanted_steps() = 0;
  /// Lets the data of all others go.
  virtual void keep_only(ExtentSpan steps) = 0;
  /// Since the last call.
  virtual std::vector<std::string> take_warnings() = 0;
};

}  // namespace bp5
