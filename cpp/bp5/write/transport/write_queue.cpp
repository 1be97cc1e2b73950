#include "bp5/write/transport/write_queue.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "bp5/base/profile.hpp"

namespace bp5 {

WriteQueue::WriteQueue(const StorageTraits& traits)
    : traits_(traits),
      most_in_flight_(std::clamp<u64>(kBufferedBytes / traits.request_size, 1, traits.in_flight)),
      process_(getpid()) {}

WriteQueue::~WriteQueue() {
  // A forked child has none of the threads, and would wait for them for ever.
  if (getpid() != process_) std::ignore = in_flight_.release();
}

bool WriteQueue::overlaps_unfinished(const File& file, u64 position, u64 size) const {
  const auto overlaps = [&](const Request& request) {
    return request.file == &file && std::max(position, request.position) <
                                        std::min(position + size, request.position + request.size);
  };
  return overlaps(filling_) || std::ranges::any_of(*in_flight_, overlaps);
}

void WriteQueue::add(File& file, u64 position, ByteSpan bytes) {
  if (overlaps_unfinished(file, position, bytes.size())) finish();  // The later write must win.
  while (!bytes.empty()) {
    const u64 end = filling_.position + filling_.size;
    const bool continues = filling_.file == &file && position >= end &&
                           position <= round_up(end, kRangeUnit) &&
                           position < traits_.request_end(filling_.position);
    if (filling_.size > 0 && !continues) send();
    if (filling_.size == 0) {
      filling_.file = &file;
      filling_.position = position;
    }
    const Timed timed(Activity::copying);
    const MutableBytes buffer = filling_.buffer.take(traits_.request_size);
    const u64 offset = position - filling_.position;
    const u64 size = std::min<u64>(bytes.size(), traits_.request_end(filling_.position) - position);
    std::ranges::fill(buffer.subspan(filling_.size, offset - filling_.size), std::byte{0});
    std::ranges::copy(bytes.first(size), &buffer[offset]);
    filling_.size = offset + size;
    position += size;
    bytes = bytes.subspan(size);
  }
}

void WriteQueue::send() {
  if (in_flight_->size() == most_in_flight_) await_oldest();
  Request& request = in_flight_->emplace_back(std::exchange(filling_, {}));
  const auto write = [&request, profile = Profile::current()] {
    const Profiling profiling(profile);
    request.file->write(request.position, request.buffer.take(request.size));
  };
  // If the process may start no more threads, the write is done when it is awaited.
  request.done = std::async(std::launch::async | std::launch::deferred, write);
  if (spare_.empty()) return;
  filling_.buffer = std::move(spare_.back());
  spare_.pop_back();
}

void WriteQueue::await_oldest() {
  const Timed timed(Activity::waiting);
  std::future<void> done = std::move(in_flight_->front().done);
  done.wait();
  spare_.push_back(std::move(in_flight_->front().buffer));
  in_flight_->pop_front();
  done.get();
}

void WriteQueue::finish() {
  std::exception_ptr failure;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const std::exception&) {
      if (!failure) failure = std::current_exception();
    }
  };
  if (const u64 size = std::exchange(filling_.size, 0); size > 0) {
    attempt([&] { filling_.file->write(filling_.position, filling_.buffer.take(size)); });
  }
  while (!in_flight_->empty()) attempt([&] { await_oldest(); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace bp5
