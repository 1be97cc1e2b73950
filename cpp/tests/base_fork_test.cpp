#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "bp5/base/fork.hpp"
#include "bp5/base/parallel.hpp"
#include "bp5/base/queue.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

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
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const std::scoped_lock lock(outer);
    _exit(is_whole && fork_generation() != generation ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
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
  const pid_t child = fork();
  if (child == 0) _exit(finished == 2 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace bp5
