// One rank's connections, and the thread that serves them.
#pragma once

#include <deque>
#include <set>
#include <thread>

#include "bp5/base/interrupt.hpp"
#include "bp5/format/sst/wire.hpp"
#include "bp5/stream/socket.hpp"

namespace bp5 {

using Instant = std::chrono::steady_clock::time_point;

/// `seconds` may be infinite.
Instant instant_after(double seconds);
/// One that nobody can guess.
u64 random_handle();

class Connection {
 public:
  Connection(Socket socket, sst::Inbox inbox, bool is_caller)
      : socket_(std::move(socket)), inbox_(std::move(inbox)), is_caller_(is_caller) {}

  bool is_open() const { return loss_.empty(); }
  /// Why it has ended.
  const std::string& loss() const { return loss_; }
  bool is_trusted() const { return is_trusted_; }
  /// Once the peer has shown a handle. Until then, what it may send is short.
  void trust(u64 longest_message) {
    is_trusted_ = true;
    inbox_.allow_frames_of(longest_message);
  }

  sst::Dialect dialect = sst::Dialect::adios_2_12;
  bool is_to_adios = false;

 private:
  friend class Endpoint;

  struct Outgoing {
    Bytes head;
    ByteSpan data;
    std::shared_ptr<const void> owner;  ///< Of the data.
    std::size_t sent = 0;
  };

  /// A caller sends only its greeting until that is answered.
  bool can_send() const { return !outbox_.empty() && (is_greeted_ || !has_greeted_); }

  Socket socket_;
  sst::Inbox inbox_;
  bool is_caller_;
  bool has_greeted_ = false;
  bool is_greeted_ = false;
  bool is_trusted_ = false;
  bool is_ending_ = false;
  std::string loss_;
  Bytes withheld_;  ///< It shares a packet with the next message.
  std::deque<Outgoing> outbox_;
  std::set<FormatId> announced_;
};

using Link = std::shared_ptr<Connection>;

/// Nothing that it does waits for a peer. Every call needs the lock, which also guards the
/// connections and the handler.
class Endpoint {
 public:
  /// Called on the endpoint's thread, with the lock.
  class Handler {
   public:
    virtual ~Handler() = default;
    /// An exception ends the connection.
    virtual void on_message(const Link& link, sst::Message message) = 0;
    virtual void on_loss(const Link& link) = 0;
    /// As `sst::Inbox::Target`.
    virtual std::byte* target_of(const sst::ReadReply& /*reply*/) { return nullptr; }
    /// Does what is due, and says when to be called again at the latest.
    virtual Instant on_time() { return Instant::max(); }
  };

  using Lock = std::unique_lock<std::mutex>;

  /// Borrows `handler`, which is first called after `start`.
  explicit Endpoint(Handler& handler);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  /// Ends every connection at once. Without the lock.
  ~Endpoint();

  Lock lock() { return Lock(mutex_); }
  /// Takes a port at `address`. A reader accepts no connections, but ADIOS2 knows it by its port.
  void start(u32 address, bool accepts);
  const sst::Contact& contact() const { return contact_; }

  Link connect(u32 address, u16 port);
  enum class Timing : u8 { now, with_the_next };
  /// `owner` keeps the `data` of a reply until they are sent.
  void send(const Link& link, const sst::Message& message, ByteSpan data = {},
            std::shared_ptr<const void> owner = nullptr, Timing timing = Timing::now);
  /// Sends what is queued, and lets the peer close the connection.
  void end(const Link& link);
  /// `on_loss` follows later.
  void drop(const Link& link, std::string cause);

  /// For the handler, once something has changed that `wait` may wait for.
  void notify() { has_news_ = true; }

  /// False if the deadline has passed. It heeds interrupts.
  template <class Predicate>
  bool wait(Lock& held, Instant deadline, const Predicate& is_ready) {
    while (!is_ready()) {
      const Instant now = std::chrono::steady_clock::now();
      if (now >= deadline) return false;
      if (changed_.wait_until(held, std::min(deadline, now + kInterruptPause), is_ready)) break;
      held.unlock();
      try {
        heed_interrupts();
      } catch (...) {
        held.lock();
        throw;
      }
      held.lock();
    }
    return true;
  }

 private:
  void run();
  void serve_once(Lock& held);
  Link add(Socket socket, const std::string& peer, bool is_caller);
  void accept();
  void receive(const Link& link);
  void flush(Connection& connection);
  void wake() const;

  Handler* handler_;
  sst::Contact contact_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_news_ = false;
  bool is_stopping_ = false;
  Socket port_;
  Instant accepts_from_ = Instant::max();
  std::pair<Socket, Socket> wake_ = Socket::pair();
  std::vector<Link> links_;  ///< The oldest first.
  std::thread thread_;
};

}  // namespace bp5
