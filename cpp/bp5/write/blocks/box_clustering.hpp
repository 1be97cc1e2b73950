#pragma once

#include "bp5/base/box.hpp"

namespace bp5 {

using BoxCluster = std::vector<std::size_t>;

/// Sorts boxes into groups by Berger and Rigoutsos's method. Each group is a single box, or fills a
/// cuboid of at most `most_cells` exactly once. A box that overlaps another stays single.
std::vector<BoxCluster> cluster_boxes(std::span<const Box> boxes, u64 most_cells);

Box bounding_box(std::span<const Box> boxes, const BoxCluster& cluster);

}  // namespace bp5
