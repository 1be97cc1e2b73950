// TCP over IPv4, which is all that SST has. Addresses are numbers: 127.0.0.1 is 0x7f000001.
#pragma once

#include <string>
#include <utility>

#include "bp5/base/bytes.hpp"

namespace bp5 {

inline constexpr u32 kLoopback = 0x7f000001;

/// Of an interface's name, a host's name, or an address in dots.
u32 resolve_address(const std::string& name);
/// The one from which this machine would connect to `peer`. Sends nothing.
u32 own_address_towards(u32 peer);
std::string format_address(u32 address, u16 port);
std::string own_host_name();

/// Owns a descriptor that never blocks, and that forked children do not get: they would keep the
/// connections of a killed process open.
class Socket {
 public:
  Socket() = default;
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  /// To a free port.
  static Socket bound(u32 address, bool listens);
  /// It turns writable once the attempt has an outcome.
  static Socket connecting(u32 address, u16 port);
  static std::pair<Socket, Socket> pair();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  u16 port() const;
  /// False, with `errno` set, if it gets none.
  Socket accept() const;

  // These return the bytes transferred, or `-errno`.
  std::ptrdiff_t send(ByteSpan bytes, ByteSpan tail = {}) const;
  std::ptrdiff_t receive(MutableBytes out) const;

  /// ADIOS2 holds a small message back until its last one is acknowledged.
  void acknowledge_at_once() const;
  /// The peer gets what was sent, and then the end.
  void end_sending() const;

 private:
  explicit Socket(int descriptor);

  int descriptor_ = -1;
};

}  // namespace bp5
