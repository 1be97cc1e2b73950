#include "bp5/write/transport/shm_transport.hpp"

#include <algorithm>
#include <cerrno>

#include "bp5/base/error.hpp"
#include "bp5/base/limits.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {
namespace {

constexpr u64 kLine = kCacheLine;
constexpr u64 kLeastRing = 16 * kKiB;

}  // namespace

void ShmTransport::check_size(u64 segment_size, u64 members) {
  if (segment_size / members >= kLeastRing + kLine) return;
  fail(Fault::bad_value, "shm_size is ", segment_size, ", but ", members, " ranks need at least ",
       members * (kLeastRing + kLine));
}

// Zeroed memory is a valid state of all three, once the semaphores are set up.
struct alignas(kLine) ShmTransport::Head {
  SharedSemaphore requests;
  std::atomic<u64> members;
  std::atomic<bool> is_stopped;
};

struct alignas(kLine) ShmTransport::Ring {
  SharedSemaphore free_slots;
  std::atomic<u64> sent;
  std::atomic<int> failure;  ///< An `errno`. No request is carried out until it is cleared.
};

/// The bytes to be written follow it.
struct alignas(kLine) ShmTransport::Request {
  u64 subfile;
  u64 position;
  u64 size;  ///< 0 asks for all writes to finish.
  bool syncs;
};

ShmTransport::ShmTransport(const Directory& directory, const std::string& name, u64 segment_size,
                           std::size_t member, std::span<const u64> subfiles)
    : directory_(directory),
      member_(member),
      member_count_(subfiles.size()),
      subfile_(subfiles[member]),
      ring_size_((segment_size - kLine) / member_count_ / kLine * kLine),
      slot_capacity_(std::min<u64>(256 * kKiB, std::bit_floor(ring_size_ / 3))),
      slot_count_((ring_size_ - kLine) / (kLine + slot_capacity_)),
      memory_(name, kLine + member_count_ * ring_size_),
      files_(directory) {
  static_assert(sizeof(Head) == kLine && sizeof(Ring) == kLine && sizeof(Request) == kLine);
  ring(member).free_slots.set_up(slot_count_);
  ++head().members;
  if (member > 0) return;
  head().requests.set_up(0);
  for (const u64 subfile : subfiles) files_.open(subfile);
}

ShmTransport::Head& ShmTransport::head() const { return *reinterpret_cast<Head*>(memory_.data()); }

ShmTransport::Ring& ShmTransport::ring(std::size_t member) const {
  return *reinterpret_cast<Ring*>(memory_.data() + kLine + member * ring_size_);
}

ShmTransport::Request& ShmTransport::slot(std::size_t member, u64 turn) const {
  auto* const first = reinterpret_cast<std::byte*>(&ring(member) + 1);
  return *reinterpret_cast<Request*>(first + turn % slot_count_ * (kLine + slot_capacity_));
}

void ShmTransport::start() {
  memory_.forget_name();
  if (head().members != member_count_) {
    fail(Fault::unsupported, "TwoLevelShm needs the ranks of a node to share /dev/shm");
  }
  if (member_ > 0) return;
  drainer_ = std::thread([this, profile = Profile::current()] {
    const Profiling profiling(profile);
    drain();
  });
}

void ShmTransport::await_slot() {
  const Timed timed(Activity::waiting);
  while (!head().is_stopped) {
    if (ring(member_).free_slots.try_wait()) return;
  }
  fail(Fault::aborted, "the aggregator has closed ", directory_.path);
}

void ShmTransport::send(const Request& request, ByteSpan bytes) {
  await_slot();
  Request& target = slot(member_, ring(member_).sent);
  target = request;
  const Timed timed(Activity::copying);
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(&target + 1));
  ++ring(member_).sent;
  head().requests.post();
}

void ShmTransport::write(u64 subfile, u64 position, ByteSpan bytes, ByteSpan tail) {
  if (ring(member_).failure != 0) settle(false);  // Throws.
  for (ByteSpan rest : {bytes, tail}) {
    while (!rest.empty()) {
      const u64 size = std::min<u64>(rest.size(), slot_capacity_);
      send({subfile, position, size}, rest.first(size));
      position += size;
      rest = rest.subspan(size);
    }
  }
}

void ShmTransport::settle(bool sync) {
  if (sync || directory_.traits.is_far()) send({.subfile = subfile_, .syncs = sync}, {});
  for (u64 i = 0; i < slot_count_; ++i) await_slot();
  for (u64 i = 0; i < slot_count_; ++i) ring(member_).free_slots.post();
  if (const int code = ring(member_).failure.exchange(0); code != 0) {
    fail_io(code, directory_.path_of(subfile_name(subfile_)));
  }
}

void ShmTransport::drain() {
  std::vector<u64> served(member_count_);
  for (std::size_t member = 0;; member = (member + 1) % member_count_) {
    while (!head().requests.try_wait()) continue;
    if (head().is_stopped) return;
    while (served[member] == ring(member).sent) member = (member + 1) % member_count_;
    serve(ring(member), slot(member, served[member]++));
    ring(member).free_slots.post();
  }
}

void ShmTransport::serve(Ring& from, const Request& request) {
  try {
    if (request.size == 0) files_.settle(false);
    if (from.failure != 0) return;
    if (request.syncs) files_.sync(request.subfile);
    if (request.size == 0) return;
    const ByteSpan bytes(reinterpret_cast<const std::byte*>(&request + 1), request.size);
    files_.write(request.subfile, request.position, bytes, {});
  } catch (const Error& error) {
    from.failure = error.code() != 0 ? error.code() : EIO;
  } catch (const std::bad_alloc&) {
    from.failure = ENOMEM;
  }
}

void ShmTransport::stop() {
  if (!drainer_.joinable()) return;
  head().is_stopped = true;
  head().requests.post();
  drainer_.join();
}

void ShmTransport::close() {
  stop();
  files_.close();
}

}  // namespace bp5
