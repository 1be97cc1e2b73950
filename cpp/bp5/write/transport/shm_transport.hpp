#pragma once

#include <thread>

#include "bp5/storage/shared_memory.hpp"
#include "bp5/write/transport/transport.hpp"

namespace bp5 {

/// Hands the bytes to a thread of the group's aggregator, which writes for all. Each member fills
/// a ring of slots in one segment, and waits while its ring is full.
class ShmTransport final : public Transport {
 public:
  /// Throws unless the segment has room for so many members.
  static void check_size(u64 segment_size, u64 members);

  /// `subfiles` has that of each member. Member 0 is the aggregator, and makes them.
  ShmTransport(const Directory& directory, const std::string& name, u64 segment_size,
               std::size_t member, std::span<const u64> subfiles);
  ShmTransport(const ShmTransport&) = delete;
  ShmTransport& operator=(const ShmTransport&) = delete;
  ~ShmTransport() override { stop(); }

  void start() override;
  void write(u64 subfile, u64 position, ByteSpan bytes, ByteSpan tail) override;
  void settle(bool sync) override;
  void close() override;

 private:
  struct Head;
  struct Ring;
  struct Request;

  Head& head() const;
  Ring& ring(std::size_t member) const;
  Request& slot(std::size_t member, u64 turn) const;
  void await_slot();
  void send(const Request& request, ByteSpan bytes);

  // On the aggregator.
  void drain();
  void serve(Ring& from, const Request& request);
  void stop();

  Directory directory_;
  std::size_t member_;
  std::size_t member_count_;
  u64 subfile_;
  u64 ring_size_;
  u64 slot_capacity_;
  u64 slot_count_;
  SharedMemory memory_;
  FileTransport files_;
  std::thread drainer_;
};

}  // namespace bp5
