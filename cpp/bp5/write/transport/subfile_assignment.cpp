#include "bp5/write/transport/subfile_assignment.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

namespace bp5 {
namespace {

/// The ranks of each node, in the order of their first ranks.
std::vector<std::vector<std::size_t>> ranks_by_node(ExtentSpan nodes) {
  std::vector<std::vector<std::size_t>> groups;
  std::unordered_map<u64, std::size_t> numbers;
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    const auto [at, is_new] = numbers.try_emplace(nodes[rank], groups.size());
    if (is_new) groups.emplace_back();
    groups[at->second].push_back(rank);
  }
  return groups;
}

}  // namespace

Neighbours neighbours_of(std::size_t rank, ExtentSpan nodes) {
  std::vector<std::size_t> order;
  for (const auto& ranks : ranks_by_node(nodes))
    order.insert(order.end(), ranks.begin(), ranks.end());
  const auto own = std::ranges::find(order, rank);
  Neighbours neighbours;
  if (own != order.begin()) neighbours.previous = own[-1];
  if (own + 1 != order.end()) neighbours.next = own[1];
  return neighbours;
}

Extents assign_subfiles(ExtentSpan nodes, u64 count) {
  const auto groups = ranks_by_node(nodes);
  Extents subfiles(nodes.size());
  u64 used = 0;
  u64 ranks_left = nodes.size();
  for (std::size_t node = 0; node < groups.size(); ++node) {
    const std::vector<std::size_t>& ranks = groups[node];
    if (count < groups.size()) {
      for (const std::size_t rank : ranks) subfiles[rank] = node * count / groups.size();
      continue;
    }
    // Each node has one subfile, and the spare ones go by the number of spare ranks.
    const u64 nodes_left = groups.size() - node;
    const u64 spare_ranks = std::max<u64>(ranks_left - nodes_left, 1);
    const u64 share = 1 + divide_up((count - used - nodes_left) * (ranks.size() - 1), spare_ranks);
    for (std::size_t i = 0; i < ranks.size(); ++i)
      subfiles[ranks[i]] = used + i * share / ranks.size();
    used += share;
    ranks_left -= ranks.size();
  }
  return subfiles;
}

Extents assign_aggregators(ExtentSpan nodes, u64 count) {
  return assign_subfiles(nodes, std::max<u64>(count, ranks_by_node(nodes).size()));
}

Extents balance_subfiles(ExtentSpan bytes, u64 count) {
  std::vector<std::size_t> largest_first(bytes.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::stable_sort(largest_first, std::greater(), [&](auto rank) { return bytes[rank]; });
  std::set<std::pair<u64, u64>> loads;
  for (u64 subfile = 0; subfile < count; ++subfile) loads.emplace(0, subfile);
  Extents subfiles(bytes.size());
  for (const std::size_t rank : largest_first) {
    const auto [load, subfile] = loads.extract(loads.begin()).value();
    subfiles[rank] = subfile;
    loads.emplace(load + bytes[rank], subfile);
  }
  return subfiles;
}

u64 default_subfile_count(ExtentSpan nodes, bool is_far, const WriteOptions& options) {
  if (options.aggregators > 0) return options.aggregators;
  // Writers of one local file wait for each other, while a parallel file system dislikes many
  // files. The other strategies exist to have few.
  const bool wants_few = is_far || options.aggregation != Aggregation::everyone_writes;
  const u64 most_per_node = wants_few ? 1 : 64;
  u64 count = 0;
  for (const auto& ranks : ranks_by_node(nodes))
    count += std::min<u64>(ranks.size(), most_per_node);
  return count;
}

bool any_subfile_spans_nodes(ExtentSpan nodes, ExtentSpan subfiles) {
  std::unordered_map<u64, u64> node_of;
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    if (node_of.try_emplace(subfiles[rank], nodes[rank]).first->second != nodes[rank]) return true;
  }
  return false;
}

}  // namespace bp5
