#include "bp5/write/blocks/box_clustering.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace bp5 {
namespace {

/// A plane that passes through no box.
struct Cut {
  enum Merit : u8 { none, possible, at_inflection, at_gap };

  Merit merit = none;
  double steepness = 0;
  std::size_t smaller_side = 0;  ///< Its boxes. Even cuts keep the work near n log n.
  std::size_t axis = 0;
  u64 position = 0;

  auto rating() const { return std::tie(merit, steepness, smaller_side); }
};

/// The histogram has a bin for each slab between neighbouring faces of boxes, so that its length
/// does not depend on the number of cells.
Cut best_cut_along(std::span<const Box> boxes, const BoxCluster& cluster, const Box& bounds,
                   std::size_t axis) {
  Extents faces;
  for (const std::size_t i : cluster)
    faces.insert(faces.end(), {boxes[i].start[axis], boxes[i].stop(axis)});
  std::ranges::sort(faces);
  faces.erase(std::unique(faces.begin(), faces.end()), faces.end());
  const auto face_at = [&](u64 position) {
    return std::ranges::lower_bound(faces, position) - faces.begin();
  };

  // By face: the cross-section of the slab after it, and the boxes that have begun and ended.
  Extents occupied(faces.size());
  Extents begun(faces.size());
  Extents ended(faces.size());
  for (const std::size_t i : cluster) {
    const auto first = face_at(boxes[i].start[axis]);
    const auto last = face_at(boxes[i].stop(axis));
    const u64 section = volume(boxes[i].count) / boxes[i].count[axis];
    occupied[first] += section;
    occupied[last] -= section;
    ++begun[first];
    ++ended[last];
  }
  for (Extents* sums : {&occupied, &begun, &ended})
    std::partial_sum(sums->begin(), sums->end(), sums->begin());

  const std::size_t last_slab = faces.size() - 2;
  const auto curvature = [&](std::size_t slab) {
    const auto at = [&](std::size_t other) { return static_cast<double>(occupied[other]); };
    return at(std::max<std::size_t>(slab, 1) - 1) - 2 * at(slab) +
           at(std::min(slab + 1, last_slab));
  };
  const u64 full_section = volume(bounds.count) / bounds.count[axis];
  Cut best;
  for (std::size_t face = 1; face <= last_slab; ++face) {
    if (begun[face - 1] != ended[face]) continue;
    Cut cut{Cut::at_gap, 0, std::min(ended[face], cluster.size() - ended[face]), axis, faces[face]};
    if (occupied[face] > 0) {
      const double before = curvature(face - 1);
      const double after = curvature(face);
      cut.merit = before * after < 0 ? Cut::at_inflection : Cut::possible;
      cut.steepness = std::abs(after - before) / static_cast<double>(full_section);
    }
    if (cut.rating() > best.rating()) best = cut;
  }
  return best;
}

bool fills(std::span<const Box> boxes, const BoxCluster& cluster, const Box& bounds) {
  u64 cells = 0;
  std::vector<BoxView> members;
  for (const std::size_t i : cluster) {
    cells += volume(boxes[i].count);
    members.push_back(view_of(boxes[i]));
  }
  return cells == volume(bounds.count) && !find_overlap(members);
}

}  // namespace

Box bounding_box(std::span<const Box> boxes, const BoxCluster& cluster) {
  Box bounds = boxes[cluster.front()];
  for (const std::size_t i : cluster) {
    for (std::size_t axis = 0; axis < bounds.ndim(); ++axis) {
      const u64 stop = std::max(bounds.stop(axis), boxes[i].stop(axis));
      bounds.start[axis] = std::min(bounds.start[axis], boxes[i].start[axis]);
      bounds.count[axis] = stop - bounds.start[axis];
    }
  }
  return bounds;
}

std::vector<BoxCluster> cluster_boxes(std::span<const Box> boxes, u64 most_cells) {
  std::vector<BoxCluster> clusters;
  std::vector<BoxCluster> pending(1);
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    (volume(boxes[i].count) > 0 ? pending[0] : clusters.emplace_back()).push_back(i);
  }
  while (!pending.empty() && !pending.back().empty()) {
    BoxCluster cluster = std::move(pending.back());
    pending.pop_back();
    const Box bounds = bounding_box(boxes, cluster);
    if (volume(bounds.count) <= most_cells && fills(boxes, cluster, bounds)) {
      clusters.push_back(std::move(cluster));
      continue;
    }
    Cut best;
    for (std::size_t axis = 0; axis < bounds.ndim(); ++axis) {
      const Cut cut = best_cut_along(boxes, cluster, bounds, axis);
      if (cut.rating() > best.rating()) best = cut;
    }
    if (best.merit == Cut::none) {
      for (const std::size_t i : cluster) clusters.push_back({i});
      continue;
    }
    const auto beyond = std::ranges::stable_partition(
        cluster, [&](std::size_t i) { return boxes[i].start[best.axis] < best.position; });
    pending.emplace_back(beyond.begin(), beyond.end());
    pending.emplace_back(cluster.begin(), beyond.begin());
  }
  return clusters;
}

}  // namespace bp5
