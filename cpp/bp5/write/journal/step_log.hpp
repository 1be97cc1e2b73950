// Where the metadata of committed steps go: into files, or to the readers of a stream.
#pragma once

#include "bp5/write/journal/resume.hpp"
#include "bp5/write/metadata/step_metadata.hpp"

namespace bp5 {

/// Only rank 0 uses it.
class StepLog {
 public:
  virtual ~StepLog() = default;

  virtual const ResumePoint& state() const = 0;
  /// Where the committed data end in each subfile.
  ExtentSpan subfile_sizes() const { return state().subfile_sizes; }
  /// Makes room for subfiles with numbers below `count`.
  virtual void use_subfiles(u64 count) = 0;
  /// Makes the names of the dataset and of its files survive a power loss.
  virtual void sync_names() const {}

  /// Requires that the step's data are written. After a failure, `roll_back` must come next.
  virtual void commit(StepMetadata step, bool is_closing) = 0;
  /// Removes every trace of a step that was not committed. No rank may be writing.
  virtual void roll_back() {}
  /// Whether attributes of an earlier run have lost their closing step and wait for a new one.
  virtual bool owes_attributes() const { return false; }
  /// Marks the end.
  virtual void finish() = 0;
  /// In place of `finish`, after a failure. It waits for nobody.
  virtual void abandon() = 0;
};

}  // namespace bp5
