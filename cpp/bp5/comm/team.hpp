#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "bp5/comm/comm.hpp"

namespace bp5 {

using Messages = std::vector<Bytes>;

/// One collective call: every rank contributes, rank 0 decides, and every rank gets the decision.
/// Each function may be left out.
struct Exchange {
  /// What the ranks are doing, as in "rank 3 failed while ...". They must agree on it.
  std::string_view activity;
  std::function<Bytes()> contribute;
  /// Condenses the contributions of one node, on its first rank, if there are several nodes.
  std::function<Messages(Messages)> combine;
  /// Gets the contributions in rank order.
  std::function<Bytes(Messages)> decide;
  /// Whether other ranks see a failure as `Fault::aborted` instead of as a copy of the error.
  bool aborts = false;
};

/// The ranks that share a dataset. Messages pass through the first rank of each node, so rank 0
/// talks to nodes and not to ranks.
class Team {
 public:
  /// Without `comm`, the team is this process alone.
  explicit Team(std::shared_ptr<Comm> comm = nullptr);

  std::size_t rank() const { return rank_; }
  std::size_t size() const { return nodes_.size(); }
  bool is_root() const { return rank_ == 0; }
  const std::vector<u64>& nodes() const { return nodes_; }
  std::size_t ranks_on_node() const { return std::ranges::count(nodes_, nodes_[rank_]); }
  /// The ranks with which `run` has this one exchange messages.
  std::vector<std::size_t> partners() const;

  /// Collective. If a function throws on any rank, the call throws on all: that rank's own
  /// exception there, an `Error` elsewhere.
  Bytes run(const Exchange& exchange);
  /// The first of the neighbouring ranks that share this one's node.
  std::size_t node_leader() const { return node_leader_; }
  /// Collective over those ranks, which must be known to be in step. Gives each the messages of
  /// all.
  Messages share_within_node(ByteSpan message);
  /// Runs `action` once rank `after` has run its own, and then lets rank `before` run its own, even
  /// if this one throws. The ranks that it names must call it at the same point.
  void in_turn(std::optional<std::size_t> after, std::optional<std::size_t> before,
               const std::function<void()>& action);

  /// After ranks have disagreed on the activity, no further call could be matched up, so all fail.
  bool is_broken() const { return broken_; }
  /// Breaks the team without waiting. The caller sends the result to each of `partners()`, and
  /// takes one message from each. The next `run` of the others then fails, and names `activity`.
  Bytes withdraw(std::string_view activity);

 private:
  void send(std::size_t to, ByteSpan message);
  Bytes receive(std::size_t from);

  std::shared_ptr<Comm> comm_;
  std::size_t rank_ = 0;
  std::vector<u64> nodes_{0};
  std::size_t node_leader_ = 0;
  std::size_t leader_ = 0;
  std::vector<std::size_t> followers_;      ///< If this rank leads a node.
  std::vector<std::size_t> other_leaders_;  ///< If this is rank 0.
  bool is_one_node_ = true;
  bool broken_ = false;
};

}  // namespace bp5
