#include <set>

#include "bp5/base/box.hpp"
#include "bp5/write/transport/subfile_assignment.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(AssignSubfiles, UsesEachSubfileAndSpansNodesOnlyIfItMust) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    Extents nodes(1 + random.below(16));
    const u64 most_nodes = 1 + random.below(6);
    for (u64& node : nodes) node = 100 + random.below(most_nodes);
    const u64 node_count = std::set(nodes.begin(), nodes.end()).size();
    for (u64 count = 1; count <= nodes.size(); ++count) {
      const Extents subfiles = assign_subfiles(nodes, count);
      const std::set used(subfiles.begin(), subfiles.end());
      ASSERT_EQ(used.size(), count) << format_tuple(nodes);
      ASSERT_EQ(*used.rbegin(), count - 1) << format_tuple(nodes);
      ASSERT_EQ(any_subfile_spans_nodes(nodes, subfiles), count < node_count);
    }
  }
}

TEST(AssignSubfiles, GroupsNeighboursEvenly) {
  EXPECT_EQ(assign_subfiles(Extents(6), 3), (Extents{0, 0, 1, 1, 2, 2}));
  EXPECT_EQ(assign_subfiles(Extents{5, 5, 5, 5, 2, 2, 2, 2}, 4), (Extents{0, 0, 1, 1, 2, 2, 3, 3}));
  EXPECT_EQ(assign_subfiles(Extents{0, 1, 2, 3}, 2), (Extents{0, 0, 1, 1}));
}

TEST(DefaultSubfileCount, IsOnePerNodeOnlyOnAParallelFileSystem) {
  EXPECT_EQ(default_subfile_count(Extents{0, 1, 0}, true), 2U);
  EXPECT_EQ(default_subfile_count(Extents{0, 1, 0}, false), 3U);
  EXPECT_EQ(default_subfile_count(Extents(100), false), 64U);
}

}  // namespace
}  // namespace bp5
