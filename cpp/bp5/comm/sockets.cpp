#include "bp5/comm/sockets.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "bp5/base/error.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {
namespace {

class SocketComm final : public Comm {
 public:
  SocketComm(std::size_t rank, std::vector<u64> nodes, std::map<std::size_t, int> sockets)
      : rank_(rank), nodes_(std::move(nodes)), sockets_(std::move(sockets)) {}
  SocketComm(const SocketComm&) = delete;
  SocketComm& operator=(const SocketComm&) = delete;

  ~SocketComm() override {
    shut();
    for (const auto& [rank, socket] : sockets_) close(socket);
  }

  std::size_t rank() const override { return rank_; }
  const std::vector<u64>& nodes() const override { return nodes_; }

  void send(std::size_t to, ByteSpan message) override {
    const u64 size = message.size();
    for (const ByteSpan part : {ByteSpan(std::as_bytes(std::span(&size, 1))), message}) {
      transfer(to, part, [](int socket, ByteSpan rest) {
        return ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
      });
    }
  }

  Bytes receive(std::size_t from) override {
    const auto take = [&](u64 size) {
      Bytes bytes(size);
      transfer(from, MutableBytes(bytes), [](int socket, MutableBytes rest) {
        return recv(socket, rest.data(), rest.size(), 0);
      });
      return bytes;
    };
    return take(load<u64>(take(sizeof(u64)).data()));
  }

 private:
  template <class Span, class Call>
  void transfer(std::size_t partner, Span rest, const Call& call) {
    while (!rest.empty()) {
      const Span part = rest.first(std::min(rest.size(), kLongestSystemTransfer));
      if (const ssize_t done = call(sockets_.at(partner), part); done > 0) {
        rest = rest.subspan(done);
      } else if (done == 0 || errno != EINTR) {
        shut();
        fail(Fault::aborted, "the connection to rank ", partner, " is lost");
      }
    }
  }

  /// Unlike closing, this is not held up by a forked child that has the socket too.
  void shut() {
    for (const auto& [rank, socket] : sockets_) shutdown(socket, SHUT_RDWR);
  }

  std::size_t rank_;
  std::vector<u64> nodes_;
  std::map<std::size_t, int> sockets_;
};

}  // namespace

std::shared_ptr<Comm> socket_comm(std::size_t rank, std::vector<u64> nodes,
                                  std::map<std::size_t, int> sockets) {
  return std::make_shared<SocketComm>(rank, std::move(nodes), std::move(sockets));
}

}  // namespace bp5
