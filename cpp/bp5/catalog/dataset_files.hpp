#pragma once

#include "bp5/storage/directory.hpp"

namespace bp5 {

/// What opening a dataset's folder finds. On far storage its files are opened side by side, which
/// takes four round trips in all.
struct DatasetFiles {
  std::unique_ptr<ReadFile> index;
  u64 index_size = 0;
  Bytes index_start;                ///< As much as one request gives.
  std::unique_ptr<ReadFile> steps;  ///< md.0, or null if it is left for later.
  u64 steps_size = 0;
  Bytes formats_start;  ///< Of mmd.0, read after the index. It may be empty.

  static DatasetFiles open(const Directory& directory);
};

}  // namespace bp5
