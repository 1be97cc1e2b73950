#include <numeric>

#include "bp5/base/queue.hpp"
#include "bp5/write/background/copy_ring.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(Queue, KeepsTheOrderOfOneKeyAndRunsKeysSideBySide) {
  Queue queue;
  Task gate;
  std::vector<int> order;
  queue.submit("a", [&] { gate.wait(); });
  for (int i = 0; i < 100; ++i) queue.submit("a", [&, i] { order.push_back(i); });
  queue.submit("b", [&] {
    queue.wait("b");  // Its own key does not hold it up.
    gate.cancel();
  });
  queue.drain();
  std::vector<int> wanted(100);
  std::iota(wanted.begin(), wanted.end(), 0);
  EXPECT_EQ(order, wanted);
}

TEST(Queue, RepeatsAChoreUntilItEnds) {
  Queue queue;
  Task ended;
  int turns = 0;
  queue.submit("a", [] {}, [&] { return ++turns < 10 || !ended.cancel(); });
  ended.wait();
  queue.drain();
  EXPECT_EQ(turns, 10);
}

TEST(Queue, AnEndlessChoreHoldsUpNothingAndResumesAfterAJob) {
  Queue queue;
  Task resumed;
  bool has_run = false;
  const auto chore = [&] {
    if (has_run) resumed.cancel();
    return true;
  };
  queue.submit("a", [] {}, chore);
  queue.wait("a");
  queue.submit("a", [&] { has_run = true; });
  resumed.wait();
  queue.drain();
  EXPECT_TRUE(has_run);
}

TEST(Task, RunsOrIsCancelledButNotBoth) {
  Task failing;
  EXPECT_TRUE(failing.run([] { fail(Fault::io, "no"); }));
  EXPECT_FALSE(failing.cancel());
  EXPECT_THROW(failing.rethrow(), Error);
  Task cancelled;
  EXPECT_TRUE(cancelled.cancel());
  EXPECT_FALSE(cancelled.run([] { FAIL(); }));
}

TEST(CopyRing, NeverLendsAByteTwice) {
  Random random(1);
  Queue queue;
  CopyRing ring(20'000);
  for (u64 i = 0; i < 2000; ++i) {
    const u64 size = 1 + random.below(i % 10 == 0 ? 20'000 : 3000);
    const CopyRing::Loan loan = ring.take(size);
    const Bytes filling(size, static_cast<std::byte>(i));
    std::memcpy(loan.data, filling.data(), size);
    queue.submit("", [&ring, loan, filling] {
      EXPECT_EQ(std::memcmp(loan.data, filling.data(), filling.size()), 0);
      ring.give_back(loan);
    });
  }
  queue.drain();
}

}  // namespace
}  // namespace bp5
