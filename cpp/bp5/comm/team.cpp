#include "bp5/comm/team.hpp"

#include <optional>

#include "bp5/base/profile.hpp"
#include "bp5/base/region.hpp"

namespace bp5 {
namespace {

/// What travels towards rank 0, and back.
struct Report {
  std::string activity;
  Messages messages;
  std::optional<Error> failure;
  u64 failed_rank = 0;

  Bytes encode() const {
    Bytes out;
    put_sized(out, bytes_of(activity));
    put<u8>(out, failure ? 1 : 0);
    if (failure) {
      put<u64>(out, failed_rank);
      put<Fault>(out, failure->fault());
      put<int>(out, failure->code());
      put_sized(out, bytes_of(failure->what()));
      put_sized(out, bytes_of(failure->path()));
    } else {
      for (const Bytes& message : messages) put_sized(out, message);
    }
    return out;
  }

  static Report decode(const Bytes& bytes) {
    Cursor cursor(message_region(bytes));
    Report report{cursor.sized("activity").as<std::string>()};
    if (cursor.get<u8>("outcome") != 0) {
      report.failed_rank = cursor.get<u64>("rank");
      const auto fault = cursor.get<Fault>("fault");
      const auto code = cursor.get<int>("code");
      const auto text = cursor.sized("text").as<std::string>();
      report.failure.emplace(fault, text, code, cursor.sized("path").as<std::string>());
    }
    while (!cursor.done()) report.messages.push_back(cursor.sized("message").as<Bytes>());
    return report;
  }

  bool is_out_of_step() const { return failure && failure->fault() == Fault::out_of_step; }

  void absorb(Report other, std::size_t own_rank, std::size_t sender) {
    if (other.activity != activity) {
      other.failure.emplace(Fault::out_of_step,
                            concat("rank ", own_rank, " is ", activity, " while rank ", sender,
                                   " is ", other.activity));
    }
    if (other.failure && (!failure || (other.is_out_of_step() && !is_out_of_step()))) {
      failure = other.failure;
      failed_rank = other.failed_rank;
    }
    for (Bytes& message : other.messages) messages.push_back(std::move(message));
  }

  /// Runs `action` unless something has failed. Its exception is recorded here and in `own`.
  template <class Action>
  void attempt(std::size_t rank, std::exception_ptr& own, const Action& action) {
    if (failure) return;
    try {
      action();
      return;
    } catch (const Error& error) {
      failure = error;
      own = std::current_exception();
    } catch (const std::exception& error) {
      const std::string text = error.what();  // A Python exception comes with its traceback.
      failure.emplace(Fault::aborted, text.substr(0, text.find("\n\nAt:")));
      own = std::current_exception();
    }
    failed_rank = rank;
  }

  [[noreturn]] void raise(bool aborts) const {
    const Fault fault = failure->fault();
    const bool concerns_all = fault == Fault::mismatch || fault == Fault::out_of_step;
    if (concerns_all || (!aborts && fault != Fault::aborted)) throw Error(*failure);
    fail(Fault::aborted, "rank ", failed_rank, " failed while ", activity, ": ", failure->path(),
         failure->path().empty() ? "" : ": ", failure->what());
  }
};

}  // namespace

Team::Team(std::shared_ptr<Comm> comm) : comm_(std::move(comm)) {
  if (!comm_) return;
  rank_ = comm_->rank();
  nodes_ = comm_->nodes();
  // Only neighbouring ranks are grouped, which keeps contributions in rank order.
  std::size_t leader = 0;
  for (std::size_t rank = 1; rank < size(); ++rank) {
    if (nodes_[rank] != nodes_[rank - 1]) {
      leader = rank;
      is_one_node_ = false;
      if (is_root()) other_leaders_.push_back(rank);
    } else if (leader == rank_) {
      followers_.push_back(rank);
    }
    if (rank == rank_) node_leader_ = leader;
  }
  leader_ = node_leader_ == rank_ ? 0 : node_leader_;
}

std::vector<std::size_t> Team::partners() const {
  std::vector<std::size_t> ranks = is_root() ? other_leaders_ : std::vector{leader_};
  ranks.insert(ranks.end(), followers_.begin(), followers_.end());
  return ranks;
}

void Team::send(std::size_t to, ByteSpan message) {
  const Timed timed(Activity::waiting);
  comm_->send(to, message);
}

Bytes Team::receive(std::size_t from) {
  const Timed timed(Activity::waiting);
  return comm_->receive(from);
}

Messages Team::share_within_node(ByteSpan message) {
  if (rank_ != node_leader_) {
    send(node_leader_, message);
    return Report::decode(receive(node_leader_)).messages;
  }
  Report all;
  all.messages.emplace_back(message.begin(), message.end());
  for (const std::size_t rank : followers_) all.messages.push_back(receive(rank));
  const Bytes encoded = all.encode();
  for (const std::size_t rank : followers_) send(rank, encoded);
  return std::move(all.messages);
}

void Team::in_turn(std::optional<std::size_t> after, std::optional<std::size_t> before,
                   const std::function<void()>& action) {
  if (after) receive(*after);
  std::exception_ptr failure;
  try {
    action();
  } catch (...) {
    failure = std::current_exception();
  }
  if (before) send(*before, {});
  if (failure) std::rethrow_exception(failure);
}

Bytes Team::withdraw(std::string_view activity) {
  broken_ = true;
  Report report{std::string(activity)};
  report.failure.emplace(Fault::out_of_step, concat("rank ", rank_, " is ", activity));
  return report.encode();
}

Bytes Team::run(const Exchange& exchange) {
  if (broken_) fail(Fault::out_of_step, "the ranks have made different collective calls");
  broken_ = true;  // Stays so if a message fails.
  std::exception_ptr own;
  Report report{std::string(exchange.activity)};
  const auto gather = [&](const std::vector<std::size_t>& senders) {
    for (const std::size_t sender : senders) {
      report.absorb(Report::decode(receive(sender)), rank_, sender);
    }
  };

  report.attempt(rank_, own, [&] {
    report.messages.push_back(exchange.contribute ? exchange.contribute() : Bytes());
  });
  gather(followers_);
  if (exchange.combine && !followers_.empty() && !is_one_node_) {
    report.attempt(rank_, own,
                   [&] { report.messages = exchange.combine(std::move(report.messages)); });
  }
  gather(other_leaders_);

  Bytes verdict;
  if (is_root()) {
    report.attempt(rank_, own, [&] {
      Bytes decision = exchange.decide ? exchange.decide(std::move(report.messages)) : Bytes();
      report.messages.clear();
      report.messages.push_back(std::move(decision));
    });
    if (size() > 1) verdict = report.encode();
  } else {
    send(leader_, report.encode());
    verdict = receive(leader_);
    report = Report::decode(verdict);
  }
  for (const std::size_t rank : other_leaders_) send(rank, verdict);
  for (const std::size_t rank : followers_) send(rank, verdict);

  broken_ = report.is_out_of_step();
  if (own) std::rethrow_exception(own);
  if (report.failure) report.raise(exchange.aborts);
  return std::move(report.messages.front());
}

}  // namespace bp5
