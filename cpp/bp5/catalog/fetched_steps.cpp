#include "bp5/catalog/fetched_steps.hpp"

#include "bp5/base/error.hpp"

namespace bp5 {

bool FetchedSteps::Batch::add(u64 step, const ByteRange& range, u64 gap) {
  const bool is_adjacent = !ranges.empty() && ranges.back().end() == range.position;
  const u64 with_step = most_bytes + range.size + (is_adjacent ? 0 : gap);
  if (with_step > kBufferedBytes) return false;
  most_bytes = with_step;
  steps.push_back(step);
  ranges.push_back(range);
  return true;
}

std::size_t FetchedSteps::fetch(ExtentSpan steps, const StorageTraits& traits, const Locate& locate,
                                const Read& read) {
  fetched_.clear();
  if (steps.empty()) memory_ = {};
  if (steps.size() < 2) return steps.size();
  std::size_t count = 0;
  try {
    Batch batch;
    for (; count < steps.size(); ++count) {
      const std::optional<ByteRange> range = locate(steps[count]);
      if (range && !batch.add(steps[count], *range, traits.gap)) break;
    }
    if (!batch.steps.empty()) load(batch, traits, read);
  } catch (const Error& error) {
    if (!error.is_damage()) throw;
  }
  return std::max<std::size_t>(count, 1);
}

void FetchedSteps::load(const Batch& batch, StorageTraits traits, const Read& read) {
  // Enough requests to fill the link, since the next ones wait for all of these.
  traits.request_size =
      std::min(traits.request_size, std::max<u64>(kMiB, batch.most_bytes / traits.in_flight));
  const Plan plan = plan_requests(batch.ranges, traits);
  u64 total = 0;
  for (const Plan::Request& request : plan.requests) total += request.range.size;
  MutableBytes room = memory_.take(total);
  std::vector<ReadRange> reads;
  std::map<u64, ByteSpan> fetched;
  for (const Plan::Request& request : plan.requests) {
    reads.push_back({request.range.position, room.first(request.range.size)});
    for (const std::size_t i : plan.served_by(request)) {
      fetched[batch.steps[i]] =
          room.subspan(batch.ranges[i].position - request.range.position, batch.ranges[i].size);
    }
    room = room.subspan(request.range.size);
  }
  read(reads);
  fetched_ = std::move(fetched);
}

ByteSpan FetchedSteps::of(u64 step) const {
  const auto found = fetched_.find(step);
  return found == fetched_.end() ? ByteSpan() : found->second;
}

}  // namespace bp5
