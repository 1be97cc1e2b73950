#include "bp5/comm/team.hpp"
#include "bp5/comm/threads.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

class TeamOnNodes : public testing::TestWithParam<std::vector<u64>> {
 protected:
  static std::size_t size() { return GetParam().size(); }
  static void on_each_rank(const std::function<void(Team&)>& job) {
    run_on_threads(GetParam(), [&](const std::shared_ptr<Comm>& comm) {
      Team team(comm);
      job(team);
    });
  }
};

INSTANTIATE_TEST_SUITE_P(
    , TeamOnNodes,
    testing::ValuesIn(std::vector<std::vector<u64>>{
        {7, 7}, {0, 0, 0, 0}, {0, 1, 2}, {0, 0, 1, 1, 1}, {0, 1, 1, 0, 2, 2}}));

Bytes concatenated(const Messages& messages) {
  Bytes all;
  for (const Bytes& message : messages) append(all, message);
  return all;
}

void expect_roll_call(Team& team, bool combines = false) {
  Exchange exchange{.activity = "counting",
                    .contribute = [&] { return packed<u64>({team.rank()}); },
                    .decide = concatenated};
  if (combines) exchange.combine = [](const Messages& all) { return Messages{concatenated(all)}; };
  Bytes expected;
  for (u64 rank = 0; rank < team.size(); ++rank) put<u64>(expected, rank);
  EXPECT_EQ(team.run(exchange), expected);
}

TEST(Team, WorksWithoutAComm) {
  Team team;
  expect_roll_call(team);
  EXPECT_FAULT(team.run({.contribute = []() -> Bytes { fail(Fault::locked, "no"); }}), locked,
               "no");
  expect_roll_call(team, true);
}

TEST_P(TeamOnNodes, ContributionsArriveInRankOrder) {
  on_each_rank([](Team& team) {
    expect_roll_call(team);
    expect_roll_call(team, true);
  });
}

TEST_P(TeamOnNodes, AFailureOfAnyRankReachesAllAndSpoilsNoLaterCall) {
  on_each_rank([](Team& team) {
    for (std::size_t culprit = 0; culprit < size(); ++culprit) {
      Exchange exchange{.activity = "trying",
                        .contribute =
                            [&] {
                              if (team.rank() == culprit) fail_io(ENOSPC, "data.0");
                              return Bytes();
                            },
                        .decide =
                            [](const Messages&) {
                              ADD_FAILURE() << "a decision followed a failure";
                              return Bytes();
                            }};
      EXPECT_FAULT(team.run(exchange), io, "No space");
      exchange.aborts = true;
      if (team.rank() == culprit) {
        EXPECT_FAULT(team.run(exchange), io, "No space");
      } else {
        EXPECT_FAULT(team.run(exchange), aborted,
                     concat("rank ", culprit, " failed while trying: data.0: No space"));
      }
      expect_roll_call(team);
    }
  });
}

TEST_P(TeamOnNodes, AForeignExceptionStaysOnItsRank) {
  on_each_rank([](Team& team) {
    const Exchange exchange{
        .decide = [](const Messages&) -> Bytes { throw std::range_error("far"); }};
    if (team.is_root()) {
      EXPECT_THROW(team.run(exchange), std::range_error);
    } else {
      EXPECT_FAULT(team.run(exchange), aborted, "far");
    }
    expect_roll_call(team);
  });
}

TEST(Team, AFailureToCombineReachesAll) {
  run_on_threads({0, 1, 1, 2}, [](const std::shared_ptr<Comm>& comm) {
    Team team(comm);
    const auto refuse = [](const Messages&) -> Messages { fail(Fault::mismatch, "differ"); };
    EXPECT_FAULT(team.run({.combine = refuse, .aborts = true}), mismatch, "differ");
    expect_roll_call(team);
  });
}

TEST_P(TeamOnNodes, ARankThatIsOutOfStepBreaksTheTeamEverywhere) {
  for (std::size_t stray = 0; stray < size(); ++stray) {
    on_each_rank([&](Team& team) {
      EXPECT_FAULT(team.run({team.rank() == stray ? "closing" : "writing"}), out_of_step,
                   "closing");
      EXPECT_TRUE(team.is_broken());
      EXPECT_FAULT(team.run({"writing"}), out_of_step, "different collective calls");
    });
  }
}

TEST_P(TeamOnNodes, ARankThatHasEndedHangsNobody) {
  for (std::size_t absent = 0; absent < size(); ++absent) {
    on_each_rank([&](Team& team) {
      if (team.rank() == absent) return;
      EXPECT_THROW(team.run({"waiting"}), std::logic_error);
      EXPECT_TRUE(team.is_broken());
    });
  }
}

}  // namespace
}  // namespace bp5
