#include "bp5/comm/threads.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "bp5/base/error.hpp"

namespace bp5 {
namespace {

struct Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::size_t, std::deque<Bytes>> from;
  std::atomic<bool> owner_ended = false;
};

class ThreadComm final : public Comm {
 public:
  ThreadComm(std::size_t rank, const std::vector<u64>& nodes, std::span<Mailbox> mailboxes)
      : rank_(rank), nodes_(&nodes), mailboxes_(mailboxes) {}

  std::size_t rank() const override { return rank_; }
  const std::vector<u64>& nodes() const override { return *nodes_; }

  void send(std::size_t to, ByteSpan message) override {
    Mailbox& mailbox = mailboxes_[to];
    const std::scoped_lock lock(mailbox.mutex);
    mailbox.from[rank_].emplace_back(message.begin(), message.end());
    mailbox.changed.notify_one();
  }

  Bytes receive(std::size_t from) override {
    Mailbox& mailbox = mailboxes_[rank_];
    std::unique_lock lock(mailbox.mutex);
    std::deque<Bytes>& queue = mailbox.from[from];
    mailbox.changed.wait(lock, [&] { return !queue.empty() || mailboxes_[from].owner_ended; });
    if (queue.empty())
      throw std::logic_error(concat("rank ", rank_, " waits for ended rank ", from));
    Bytes message = std::move(queue.front());
    queue.pop_front();
    return message;
  }

 private:
  std::size_t rank_;
  const std::vector<u64>* nodes_;
  std::span<Mailbox> mailboxes_;
};

}  // namespace

void run_on_threads(const std::vector<u64>& nodes,
                    const std::function<void(const std::shared_ptr<Comm>&)>& job) {
  std::vector<Mailbox> mailboxes(nodes.size());
  std::vector<std::exception_ptr> failures(nodes.size());
  std::vector<std::thread> threads;
  threads.reserve(nodes.size());
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    threads.emplace_back([&, rank] {
      try {
        job(std::make_shared<ThreadComm>(rank, nodes, mailboxes));
      } catch (...) {
        failures[rank] = std::current_exception();
      }
      mailboxes[rank].owner_ended = true;
      for (Mailbox& mailbox : mailboxes) {
        const std::scoped_lock lock(mailbox.mutex);
        if (mailbox.from.contains(rank)) mailbox.changed.notify_one();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace bp5
