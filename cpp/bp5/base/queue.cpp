#include "bp5/base/queue.hpp"

#include <deque>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "bp5/base/interrupt.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {

struct Queue::State {
  struct Strand {
    std::deque<std::function<void()>> jobs;
    std::function<bool()> chore;
    std::thread::id thread;
  };

  void serve(const std::string& key) {
    mark_as_background_thread();
    std::unique_lock lock(mutex);
    for (Strand& strand = strands.at(key); !strand.jobs.empty() || strand.chore;) {
      if (strand.jobs.empty()) {
        do_chore(strand, lock);
        continue;
      }
      std::function<void()> job = std::move(strand.jobs.front());
      strand.jobs.pop_front();
      lock.unlock();
      job();
      job = nullptr;  // What it holds may wait for another lock as it goes.
      lock.lock();
    }
    strands.erase(key);
  }

  static void do_chore(Strand& strand, std::unique_lock<std::mutex>& lock) {
    std::function<bool()> chore = std::exchange(strand.chore, nullptr);
    lock.unlock();
    if (!chore()) chore = nullptr;
    lock.lock();
    if (!strand.chore) strand.chore.swap(chore);
  }

  std::mutex mutex;
  std::map<std::string, Strand> strands;
};

Queue::Queue() : state_(std::make_shared<State>()) {}

void Queue::submit(const std::string& key, std::function<void()> job, std::function<bool()> chore) {
  const std::scoped_lock lock(state_->mutex);
  if (!state_->strands.contains(key)) {
    std::thread thread([state = state_, key] { state->serve(key); });
    state_->strands[key].thread = thread.get_id();
    thread.detach();
  }
  state_->strands[key].jobs.push_back(std::move(job));
  if (chore) state_->strands[key].chore.swap(chore);
}

void Queue::wait(const std::string& key) {
  const auto marker = std::make_shared<Task>();
  {
    const std::scoped_lock lock(state_->mutex);
    const auto found = state_->strands.find(key);
    if (found == state_->strands.end() || found->second.thread == std::this_thread::get_id())
      return;
    found->second.jobs.emplace_back([marker] { marker->run([] {}); });
  }
  marker->wait();
}

void Queue::drain() {
  std::vector<std::shared_ptr<Task>> markers;
  {
    const std::scoped_lock lock(state_->mutex);
    for (auto& [key, strand] : state_->strands) {
      strand.jobs.emplace_back([&mutex = state_->mutex, &chore = strand.chore,
                                marker = markers.emplace_back(std::make_shared<Task>())] {
        marker->run([&] {
          const std::scoped_lock chore_lock(mutex);
          chore = nullptr;
        });
      });
    }
  }
  for (const std::shared_ptr<Task>& marker : markers) marker->wait();
}

bool Task::move(State from, State to) {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  return state_.compare_exchange_strong(from, to);
}

bool Task::run(const std::function<void()>& work) {
  if (!move(State::queued, State::running)) return false;
  try {
    work();
  } catch (...) {
    failure_ = std::current_exception();
  }
  return move(State::running, failure_ ? State::failed : State::done);
}

bool Task::cancel() { return move(State::queued, State::cancelled); }

void Task::wait() const {
  std::unique_lock lock(mutex_);
  wait_interruptibly(changed_, lock, [&] { return is_finished(); });
}

void Task::rethrow() const {
  if (state_ == State::failed) std::rethrow_exception(failure_);
}

}  // namespace bp5
