#pragma once

#include "bp5/catalog/catalog.hpp"
#include "bp5/format/legacy_set.hpp"

namespace bp5 {

/// One variable in one step of BP3 or BP4, from its `entries` there, of which there is at least
/// one. An array whose shapes are all zero counts as local. The messages do not name the variable.
StoredArray assemble_legacy_array(std::span<const IndexEntry* const> entries, u64 step,
                                  const Dialect& dialect, bool column_major);

}  // namespace bp5
