// Replaces pending blocks that fill a cuboid by one block, which is assembled when it is written.
#pragma once

#include "bp5/comm/team.hpp"
#include "bp5/write/blocks/pending_block.hpp"

namespace bp5 {

/// No merged block has more than `limit` bytes.
void merge_within_rank(std::vector<PendingBlock>& blocks, u64 limit);

/// Collective. A merged block goes to one of the ranks that have a part of it, and the other parts
/// get there through the shared memory `segment_name`. Without room in that, each rank merges
/// alone.
void merge_within_node(std::vector<PendingBlock>& blocks, u64 limit, Team& team,
                       const std::string& segment_name);

}  // namespace bp5
