#include "bp5/write/blocks/box_clustering.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

/// A box for each '#'.
std::vector<Box> boxes_in(const std::vector<std::string>& rows) {
  std::vector<Box> boxes;
  for (u64 y = 0; y < rows.size(); ++y) {
    for (u64 x = 0; x < rows[y].size(); ++x) {
      if (rows[y][x] == '#') boxes.push_back({{4 * y, 3 * x}, {4, 3}});
    }
  }
  return boxes;
}

TEST(BoxClustering, FindsTheFewestCuboidsOfSimpleShapes) {
  EXPECT_EQ(cluster_boxes({}, 1000).size(), 0U);
  EXPECT_EQ(cluster_boxes(boxes_in({"###", "###"}), 1000).size(), 1U);
  EXPECT_EQ(cluster_boxes(boxes_in({"##.##", "##.##"}), 1000).size(), 2U);
  EXPECT_EQ(cluster_boxes(boxes_in({"##...", "##...", "#####", "#####"}), 1000).size(), 2U);
  EXPECT_EQ(cluster_boxes(boxes_in({".##.", "####", "####", ".##."}), 1000).size(), 3U);
  EXPECT_EQ(cluster_boxes(boxes_in({"####", "####"}), 4 * 12).size(), 2U);
}

TEST(BoxClustering, KeepsBoxesThatNoCutSeparates) {
  const std::vector<Box> pinwheel{
      {{0, 0}, {1, 2}}, {{0, 2}, {2, 1}}, {{2, 1}, {1, 2}}, {{1, 0}, {2, 1}}};
  EXPECT_EQ(cluster_boxes(pinwheel, 1000).size(), 4U);
}

TEST(BoxClustering, NeverInventsCellsOrMergesAnOverlap) {
  Random random(1);
  std::size_t merged = 0;
  for (int round = 0; round < 500; ++round) {
    std::vector<Box> boxes(1 + random.below(12));
    const u64 ndim = 1 + random.below(3);
    for (Box& box : boxes) {
      for (u64 axis = 0; axis < ndim; ++axis) {
        box.start.push_back(random.below(12 / ndim / ndim + 1));
        box.count.push_back(random.below(8) == 0 ? random.below(3) : 1);
      }
    }
    std::vector<int> uses(boxes.size());
    for (const BoxCluster& cluster : cluster_boxes(boxes, 4)) {
      for (const std::size_t i : cluster) ++uses[i];
      if (cluster.size() == 1) continue;
      ++merged;
      u64 cells = 0;
      for (const std::size_t i : cluster) {
        cells += volume(boxes[i].count);
        for (const Box& other : boxes) {
          if (&other == &boxes[i] || volume(other.count) == 0) continue;
          EXPECT_FALSE(find_overlap(std::array{view_of(boxes[i]), view_of(other)}));
        }
      }
      EXPECT_EQ(cells, volume(bounding_box(boxes, cluster).count));
      EXPECT_LE(cells, 4U);
    }
    EXPECT_EQ(uses, std::vector<int>(boxes.size(), 1));
  }
  EXPECT_GT(merged, 100U);
}

}  // namespace
}  // namespace bp5
