#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "bp5/base/fork.hpp"
#include "bp5/base/parallel.hpp"
#include "bp5/base/queue.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

/// The child answers by a signal. At an exit, ThreadSanitizer would miss the parent's threads.
bool holds_in_child(const std::function<bool()>& condition) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    kill(getpid(), condition() ? SIGKILL : SIGTERM);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

TEST(Fork, WaitsUntilNoMutexIsHeld) {
  ForkSafeMutex outer;
  ForkSafeMutex inner;
  bool is_whole = false;
  Task has_locked;
  std::jthread holder([&] {
    const std::scoped_lock outer_lock(outer);
    has_locked.cancel();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const std::scoped_lock inner_lock(inner);  // Although the fork has begun.
    is_whole = true;
  });
  has_locked.wait();
  const auto generation = fork_generation();
  EXPECT_TRUE(holds_in_child([&] {
    const std::scoped_lock lock(outer);
    return is_whole && fork_generation() != generation;
  }));
  EXPECT_EQ(fork_generation(), generation);
}

TEST(Fork, LetsTheHelpersOfAHolderFinish) {
  ForkSafeMutex outer;
  ForkSafeMutex inner;
  int finished = 0;
  Task has_locked;
  std::jthread holder([&] {
    const std::scoped_lock outer_lock(outer);
    has_locked.cancel();
    parallel_for(2, 2, [&](std::size_t, std::size_t) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      const std::scoped_lock inner_lock(inner);
      ++finished;
    });
  });
  has_locked.wait();
  EXPECT_TRUE(holds_in_child([&] { return finished == 2; }));
}

}  // namespace
}  // namespace bp5
