#pragma once

#include "bp5/catalog/catalog.hpp"
#include "bp5/storage/directory.hpp"

namespace bp5 {

/// Recognises the dataset's format. `snapshot` is empty, or from the same dataset on another rank.
std::unique_ptr<Catalog> open_catalog(const Directory& directory, bool may_flatten = true,
                                      ByteSpan snapshot = {});

}  // namespace bp5
