#pragma once

#include "bp5/catalog/catalog.hpp"

namespace bp5 {

/// Shows all steps of `steps` as one, as ADIOS2 does for a dataset written with FlattenSteps: an
/// array has the blocks of every step, and a value is that of the first.
std::unique_ptr<Catalog> flatten(std::unique_ptr<Catalog> steps);

}  // namespace bp5
