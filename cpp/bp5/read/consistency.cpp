#include "bp5/read/consistency.hpp"

namespace bp5 {

Consistency check_consistency(const StoredArray& array) {
  if (is_value(array.variable.kind) || array.variable.kind == Kind::local) return {};
  Consistency result{.missing_cells = volume(array.shape)};
  std::vector<BoxView> boxes;
  boxes.reserve(array.places.size());
  for (std::size_t block = 0; block < array.places.size(); ++block) {
    const ExtentSpan start = array.start_of(block);
    const ExtentSpan count = array.count_of(block);
    boxes.push_back({start, count});
    if (volume(count) == 0) continue;
    if (!result.outside && !fits(start, count, array.shape)) result.outside = block;
    result.missing_cells -= std::min(result.missing_cells, volume(count));
  }
  result.overlap = find_overlap(boxes);
  return result;
}

}  // namespace bp5
