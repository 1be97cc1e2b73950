#pragma once

#include "bp5/catalog/catalog.hpp"

namespace bp5 {

/// How an array's blocks fit its shape and each other, from the metadata alone.
struct Consistency {
  std::optional<std::size_t> outside;  ///< A block that leaves the shape.
  std::optional<std::pair<std::size_t, std::size_t>> overlap;
  u64 missing_cells = 0;  ///< At least so many are in no block.
};

Consistency check_consistency(const StoredArray& array);

}  // namespace bp5
