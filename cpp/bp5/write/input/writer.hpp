#pragma once

#include "bp5/write/input/variables.hpp"

namespace bp5 {

/// One rank's handle on a dataset that is being written. For one thread at a time. Destroying it
/// without `close` leaves the dataset as a crash would.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  /// The number of the current or next step.
  virtual u64 step() = 0;
  /// Since the last call, as when appending has dropped steps or a stream a reader.
  virtual std::vector<std::string> warnings() = 0;
  /// Those of earlier runs. This or `set_attribute`, whichever comes first, reads them.
  virtual std::vector<Attribute> earlier_attributes() = 0;

  virtual void begin_step() = 0;
  /// Is done with the input when it returns, unless that is lent. A put that is refused stores
  /// nothing; one that fails later dooms the step. Returns false if the block could not be
  /// compressed because its variable was first stored without compression.
  virtual bool put(const Put& put) = 0;
  /// Whether `put` would return without waiting for anything.
  virtual bool is_quick(const Put& put) const = 0;
  /// Enlarges a global array within the step. Every rank that puts it must end on the same shape.
  virtual void resize(const std::string& name, const Extents& shape) = 0;
  /// One that is set `with_step` is dropped if the step is, and a failure to read the earlier ones
  /// dooms that step.
  virtual void set_attribute(Attribute attribute, bool with_step) = 0;

  /// Collective. Publishes the step, or discards it and throws on every rank.
  virtual void commit() = 0;
  /// Collective, in place of `commit`. Discards the step, and makes the other ranks throw `cause`.
  virtual void abort(const std::string& cause) = 0;
  /// Collective. Discards an unfinished step. Whatever happens, the writer is closed afterwards.
  virtual void close() = 0;
  /// Marks the dataset closed without a word to other ranks, for when they may be gone.
  virtual void abandon() = 0;

  /// Whether the call in progress only waits, so that an interrupt check may make other calls.
  virtual bool can_be_reentered() const { return false; }
};

/// Where a writer stands, and the checks that its calls come in order.
struct Phase {
  bool is_open = true;
  bool is_in_step = false;

  void require_open() const {
    if (!is_open) fail(Fault::bad_value, "the dataset is closed");
  }
  void require_step() const {
    require_open();
    if (!is_in_step) fail(Fault::bad_value, "the step has ended");
  }
  void require_no_step() const {
    require_open();
    if (is_in_step) fail(Fault::bad_value, "a step cannot begin within another step");
  }
};

}  // namespace bp5
