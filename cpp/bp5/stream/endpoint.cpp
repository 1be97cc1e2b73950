#include "bp5/stream/endpoint.hpp"

#include <poll.h>

#include <cerrno>
#include <random>

namespace bp5 {
namespace {

/// Connections that have shown no handle. Each new one then ends the oldest.
constexpr std::ptrdiff_t kMostStrangers = 128;
/// For one call, so that the lock is soon free again.
constexpr std::size_t kLongestSend = 2 * kMiB;

/// While a socket connects, Linux gives the first, and macOS the last.
bool may_try_again(std::ptrdiff_t result) {
  return result == -EAGAIN || result == -EINTR || result == -ENOTCONN;
}

int milliseconds_until(Instant due) {
  using namespace std::chrono;
  if (due == Instant::max()) return -1;
  return static_cast<int>(std::clamp<std::int64_t>(
      ceil<milliseconds>(due - steady_clock::now()).count(), 0, INT32_MAX));
}

}  // namespace

Instant instant_after(double seconds) {
  using namespace std::chrono;
  if (!(seconds < 1e9)) return Instant::max();
  return steady_clock::now() + duration_cast<steady_clock::duration>(duration<double>(seconds));
}

u64 random_handle() {
  std::random_device random("/dev/urandom");
  // Some of ADIOS2's code takes a handle for a signed number, or 0 for none.
  return std::uniform_int_distribution<u64>(1, INT64_MAX)(random);
}

Endpoint::Endpoint(Handler& handler) : handler_(&handler) {
  contact_.process = static_cast<u32>(random_handle()) >> 1U;
}

Endpoint::~Endpoint() {
  if (const Lock held = lock(); thread_.joinable()) {
    is_stopping_ = true;
    wake();
  }
  if (thread_.joinable()) thread_.join();
  for (const Link& link : links_) link->socket_ = {};
}

void Endpoint::start(u32 address, bool accepts) {
  port_ = Socket::bound(address, accepts);
  contact_.address = address;
  contact_.port = port_.port();
  if (accepts) accepts_from_ = {};
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
}

void Endpoint::wake() const { wake_.first.send(bytes_of("!")); }

Link Endpoint::add(Socket socket, const std::string& peer, bool is_caller) {
  const auto target = [this](const sst::ReadReply& reply) { return handler_->target_of(reply); };
  return links_.emplace_back(std::make_shared<Connection>(
      std::move(socket), sst::Inbox(peer, !is_caller, target), is_caller));
}

Link Endpoint::connect(u32 address, u16 port) {
  Link link = add(Socket::connecting(address, port), format_address(address, port), true);
  link->outbox_.push_back({sst::encode_greeting(contact_, true)});
  wake();
  return link;
}

void Endpoint::send(const Link& link, const sst::Message& message, ByteSpan data,
                    std::shared_ptr<const void> owner, Timing timing) {
  if (!link->is_open() || link->is_ending_) return;
  const auto [layout, record] = sst::encode_message(message, link->dialect);
  Bytes head = std::exchange(link->withheld_, {});
  if (link->announced_.insert(layout->format.id).second) {
    sst::encode_announcement(layout->format, head);
  }
  sst::encode_frame(record, data.size(), head);
  if (timing == Timing::with_the_next) {
    append(head, data);
    link->withheld_ = std::move(head);
    return;
  }
  link->outbox_.push_back({std::move(head), data, std::move(owner)});
  if (link->outbox_.size() > 1) return;
  flush(*link);
  if (link->can_send()) wake();
}

void Endpoint::flush(Connection& connection) {
  while (connection.can_send()) {
    auto& [head, data, owner, sent] = connection.outbox_.front();
    const ByteSpan rest = data.subspan(sent - std::min(sent, head.size()));
    const std::ptrdiff_t done =
        connection.socket_.send(ByteSpan(head).subspan(std::min(sent, head.size())),
                                rest.first(std::min(rest.size(), kLongestSend)));
    if (may_try_again(done)) return;
    if (done < 0) {  // What the peer has sent still counts, and receiving will meet the end.
      connection.outbox_.clear();
      connection.is_ending_ = true;
    } else {
      sent += done;
      if (sent < head.size() + data.size()) return;
      connection.outbox_.pop_front();
      connection.has_greeted_ = true;
    }
  }
  if (connection.is_ending_ && connection.outbox_.empty()) connection.socket_.end_sending();
}

void Endpoint::end(const Link& link) {
  link->is_ending_ = true;
  if (link->is_open() && link->outbox_.empty()) link->socket_.end_sending();
}

void Endpoint::drop(const Link& link, std::string cause) {
  if (!link->is_open()) return;
  link->loss_ = std::move(cause);
  link->outbox_.clear();
  wake();
}

void Endpoint::accept() {
  Socket socket = port_.accept();
  if (!socket) {
    if (errno == EMFILE || errno == ENFILE) accepts_from_ = instant_after(0.1);
    return;
  }
  const auto is_stranger = [](const Link& link) { return link->is_open() && !link->is_trusted(); };
  if (std::ranges::count_if(links_, is_stranger) >= kMostStrangers) {
    drop(*std::ranges::find_if(links_, is_stranger), "it has shown no handle");
  }
  add(std::move(socket), "a reader", false);
}

void Endpoint::receive(const Link& link) {
  const std::ptrdiff_t done = link->socket_.receive(link->inbox_.room());
  if (may_try_again(done)) return;
  if (done <= 0) {
    const auto code = static_cast<int>(-done);
    return drop(link,
                done == 0 ? "the connection has ended" : std::generic_category().message(code));
  }
  if (link->is_to_adios) link->socket_.acknowledge_at_once();
  link->inbox_.advance(done);
  while (link->is_open()) {
    std::optional<sst::Message> message = link->inbox_.next();
    if (!message) return;
    if (!std::holds_alternative<sst::Greeting>(*message)) {
      handler_->on_message(link, std::move(*message));
      continue;
    }
    link->is_greeted_ = true;
    if (!link->is_caller_) link->outbox_.push_back({sst::encode_greeting(contact_, false)});
    flush(*link);
  }
}

void Endpoint::serve_once(Lock& held) {
  const auto lost = std::ranges::stable_partition(links_, &Connection::is_open);
  const std::vector<Link> ended(lost.begin(), lost.end());
  links_.erase(lost.begin(), lost.end());
  for (const Link& link : ended) {
    link->socket_ = {};
    handler_->on_loss(link);
    notify();
  }
  Instant due = handler_->on_time();
  const bool accepts = accepts_from_ <= std::chrono::steady_clock::now();
  if (!accepts) due = std::min(due, accepts_from_);
  std::vector<pollfd> watched;
  watched.reserve(links_.size() + 2);
  for (const Link& link : links_) {
    const auto events = static_cast<short>(POLLIN | (link->can_send() ? POLLOUT : 0));
    watched.push_back({link->socket_.descriptor(), events, 0});
  }
  const std::size_t count = watched.size();  // Other threads only append to `links_`.
  watched.push_back({wake_.second.descriptor(), POLLIN, 0});
  watched.push_back({accepts ? port_.descriptor() : -1, POLLIN, 0});

  const bool has_news = std::exchange(has_news_, false);
  held.unlock();
  if (has_news) changed_.notify_all();
  poll(watched.data(), watched.size(), milliseconds_until(due));
  held.lock();

  for (std::size_t i = 0; i < count; ++i) {
    const Link link = links_[i];
    try {
      if (link->is_open() && (watched[i].revents & ~POLLOUT) != 0) receive(link);
      if (link->is_open() && (watched[i].revents & POLLOUT) != 0) flush(*link);
    } catch (const std::exception& error) {
      drop(link, error.what());
    }
  }
  std::array<std::byte, 256> wakings{};
  if (watched[count].revents != 0) wake_.second.receive(wakings);
  if (watched[count + 1].revents != 0) accept();
}

void Endpoint::run() {
  for (Lock held = lock(); !is_stopping_;) {
    try {
      serve_once(held);
    } catch (const std::exception& error) {  // For want of memory. The process is to go on.
      for (const Link& link : links_) drop(link, error.what());
    }
  }
}

}  // namespace bp5
