// Which rank's blocks go where. `nodes` has a number for each rank, equal within a node.
#pragma once

#include "bp5/base/box.hpp"
#include "bp5/write/input/options.hpp"

namespace bp5 {

struct Neighbours {
  std::optional<std::size_t> previous;
  std::optional<std::size_t> next;
};

/// Those of `rank` if the ranks are listed node by node, in which order the ranks of a subfile
/// follow each other.
Neighbours neighbours_of(std::size_t rank, ExtentSpan nodes);

/// The subfile of each rank. If there are enough, none spans two nodes.
Extents assign_subfiles(ExtentSpan nodes, u64 count);

/// The aggregator of each rank, by number. There is at least one on each node.
Extents assign_aggregators(ExtentSpan nodes, u64 count);

/// The subfile of each rank, such that the subfiles get about as many of the `bytes` each.
Extents balance_subfiles(ExtentSpan bytes, u64 count);

u64 default_subfile_count(ExtentSpan nodes, bool is_far, const WriteOptions& options = {});

bool any_subfile_spans_nodes(ExtentSpan nodes, ExtentSpan subfiles);

}  // namespace bp5
