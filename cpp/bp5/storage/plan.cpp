#include "bp5/storage/plan.hpp"

#include <algorithm>
#include <numeric>

namespace bp5 {

Plan plan_requests(std::span<const ByteRange> ranges, const StorageTraits& traits) {
  Plan plan;
  plan.order.resize(ranges.size());
  std::iota(plan.order.begin(), plan.order.end(), 0);
  const auto place = [&](std::size_t i) { return std::pair(ranges[i].file, ranges[i].position); };
  if (!std::ranges::is_sorted(plan.order, {}, place)) std::ranges::sort(plan.order, {}, place);
  // There each request costs the client much work, so a block's checksums go with its last part.
  const u64 longest = traits.request_size + (traits.is_remote() ? traits.request_size / 16 : 0);
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const ByteRange& next = ranges[plan.order[i]];
    if (!plan.requests.empty()) {
      ByteRange& last = plan.requests.back().range;
      const u64 size = std::max(last.end(), next.end()) - last.position;
      if (last.file == next.file && next.position <= last.end() + traits.gap &&
          size <= std::max(longest, last.size)) {
        last.size = size;
        ++plan.requests.back().count;
        continue;
      }
    }
    plan.requests.push_back({next, i, 1});
  }
  return plan;
}

}  // namespace bp5
