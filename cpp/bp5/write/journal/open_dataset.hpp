// Opening a dataset for writing, and locking it.
#pragma once

#include "bp5/write/input/options.hpp"
#include "bp5/write/journal/resume.hpp"

namespace bp5 {

struct OpenedDataset {
  std::unique_ptr<File> index;  ///< md.idx, locked and marked active.
  ResumePoint point;
};

/// Makes, replaces or reopens the dataset. Files may still be longer than `point` says. A kill at
/// any moment leaves the old dataset or the new one.
OpenedDataset open_dataset(const Directory& directory, const WriteOptions& options);

}  // namespace bp5
