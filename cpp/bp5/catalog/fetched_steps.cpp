#include "bp5/catalog/fetched_steps.hpp"

namespace bp5 {

bool FetchedSteps::add(u64 step, u64 position, u64 size, const StorageTraits& traits) {
  const bool is_adjacent = !ranges_.empty() && ranges_.back().end() == position;
  const u64 most_bytes = most_bytes_ + size + (is_adjacent ? 0 : traits.gap);
  if (most_bytes > kBufferedBytes) return false;
  most_bytes_ = most_bytes;
  steps_.push_back(step);
  ranges_.push_back({0, position, size});
  return true;
}

bool FetchedSteps::fetch(const ReadFile& file, StorageTraits traits) {
  // Enough requests to fill the link, since the next ones wait for all of these.
  traits.request_size =
      std::min(traits.request_size, std::max<u64>(kMiB, most_bytes_ / traits.in_flight));
  const Plan plan = plan_requests(ranges_, traits);
  u64 total = 0;
  for (const Plan::Request& request : plan.requests) total += request.range.size;
  MutableBytes room = memory_.take(total);
  std::vector<ReadRange> reads;
  std::map<u64, ByteSpan> fetched;
  for (const Plan::Request& request : plan.requests) {
    reads.push_back({request.range.position, room.first(request.range.size)});
    for (const std::size_t i : plan.served_by(request)) {
      fetched[steps_[i]] =
          room.subspan(ranges_[i].position - request.range.position, ranges_[i].size);
    }
    room = room.subspan(request.range.size);
  }
  try {
    file.read_many(reads, traits.in_flight);
  } catch (const Error& error) {
    if (error.is_damage()) return false;
    throw;
  }
  fetched_ = std::move(fetched);
  return !reads.empty();
}

ByteSpan FetchedSteps::of(u64 step) const {
  const auto found = fetched_.find(step);
  return found == fetched_.end() ? ByteSpan() : found->second;
}

void FetchedSteps::forget(bool frees_memory) {
  steps_.clear();
  ranges_.clear();
  fetched_.clear();
  most_bytes_ = 0;
  if (frees_memory) memory_ = {};
}

}  // namespace bp5
