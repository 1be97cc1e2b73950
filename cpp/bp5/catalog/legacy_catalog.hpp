#pragma once

#include "bp5/catalog/legacy_files.hpp"

namespace bp5 {

/// The catalog of a BP4 or BP3 dataset.
std::unique_ptr<Catalog> legacy_catalog(std::unique_ptr<LegacyFiles> files,
                                        const StorageTraits& traits);

}  // namespace bp5
