#include "bp5/stream/socket.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "bp5/base/error.hpp"
#include "bp5/base/fork.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {
namespace {

struct InetAddress : sockaddr_in {
  explicit InetAddress(u32 address = 0, u16 port = 0) : sockaddr_in{} {
    sin_family = AF_INET;
    sin_addr.s_addr = htonl(address);
    sin_port = htons(port);
  }

  static InetAddress of(int descriptor) {
    InetAddress place;
    socklen_t size = sizeof place;
    if (getsockname(descriptor, place.general(), &size) != 0) fail_io(errno, "a socket");
    return place;
  }

  sockaddr* general() { return reinterpret_cast<sockaddr*>(this); }
};

u32 number_of(const sockaddr* address) {
  return ntohl(load<sockaddr_in>(reinterpret_cast<const std::byte*>(address)).sin_addr.s_addr);
}

int new_socket(int type) {
  const int descriptor = open_private([&] { return socket(AF_INET, type, 0); });
  if (descriptor < 0) fail_io(errno, "a socket");
  return descriptor;
}

void switch_on(int descriptor, int level, int option) {
  const int on = 1;
  setsockopt(descriptor, level, option, &on, sizeof on);
}

}  // namespace

u32 resolve_address(const std::string& name) {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) interfaces = nullptr;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(interfaces, freeifaddrs);
  for (const ifaddrs* at = interfaces; at != nullptr; at = at->ifa_next) {
    if (at->ifa_addr != nullptr && at->ifa_addr->sa_family == AF_INET && name == at->ifa_name)
      return number_of(at->ifa_addr);
  }
  addrinfo wanted{};
  wanted.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &wanted, &found); error != 0) {
    fail(Fault::bad_value, "'", name,
         "' is no IPv4 address, interface or host: ", gai_strerror(error));
  }
  const u32 address = number_of(found->ai_addr);
  freeaddrinfo(found);
  return address;
}

u32 own_address_towards(u32 peer) {
  const int probe = new_socket(SOCK_DGRAM);
  const bool has_route = connect(probe, InetAddress(peer, 1).general(), sizeof(InetAddress)) == 0;
  const int error = errno;
  const u32 own = has_route ? ntohl(InetAddress::of(probe).sin_addr.s_addr) : 0;
  close_private(probe);
  if (!has_route) fail_io(error, format_address(peer, 0));
  return own;
}

std::string format_address(u32 address, u16 port) {
  return concat(address >> 24U, ".", address >> 16U & 255U, ".", address >> 8U & 255U, ".",
                address & 255U, port > 0 ? concat(":", port) : "");
}

std::string own_host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  switch_on(descriptor, IPPROTO_TCP, TCP_NODELAY);
  switch_on(descriptor, SOL_SOCKET, SO_KEEPALIVE);
}

Socket::~Socket() {
  if (descriptor_ >= 0) close_private(descriptor_);
}

Socket Socket::bound(u32 address, bool listens) {
  Socket made(new_socket(SOCK_STREAM));
  if (bind(made.descriptor_, InetAddress(address).general(), sizeof(InetAddress)) != 0 ||
      (listens && listen(made.descriptor_, SOMAXCONN) != 0)) {
    const int error = errno;
    fail_io(error, format_address(address, 0));
  }
  return made;
}

Socket Socket::connecting(u32 address, u16 port) {
  Socket made(new_socket(SOCK_STREAM));
  if (connect(made.descriptor_, InetAddress(address, port).general(), sizeof(InetAddress)) != 0) {
    const int error = errno;
    if (error != EINPROGRESS && error != EINTR) fail_io(error, format_address(address, port));
  }
  return made;
}

std::pair<Socket, Socket> Socket::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) fail_io(errno, "a pair of sockets");
  return {Socket(ends[0]), Socket(ends[1])};
}

u16 Socket::port() const { return ntohs(InetAddress::of(descriptor_).sin_port); }

Socket Socket::accept() const {
  const int accepted = open_private([&] { return ::accept(descriptor_, nullptr, nullptr); });
  return accepted < 0 ? Socket() : Socket(accepted);
}

std::ptrdiff_t Socket::send(ByteSpan bytes, ByteSpan tail) const {
  std::array<iovec, 2> parts{{{const_cast<std::byte*>(bytes.data()), bytes.size()},
                              {const_cast<std::byte*>(tail.data()), tail.size()}}};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  const ssize_t done = sendmsg(descriptor_, &message, MSG_NOSIGNAL);
  return done < 0 ? -errno : done;
}

std::ptrdiff_t Socket::receive(MutableBytes out) const {
  const ssize_t done =
      recv(descriptor_, out.data(), std::min(out.size(), kLongestSystemTransfer), 0);
  return done < 0 ? -errno : done;
}

void Socket::acknowledge_at_once() const { acknowledge_without_delay(descriptor_); }

void Socket::end_sending() const { shutdown(descriptor_, SHUT_WR); }

}  // namespace bp5
