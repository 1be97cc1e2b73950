#include "bp5/read/consistency.hpp"

namespace bp5 {

Consistency check_consistency(const StoredArray& array) {
  if (is_value(array.variable.kind) || array.variable.kind == Kind::local) return {};
  Consistency result{.missing_cells = volume(array.shape)};
  std::vector<Box> boxes;
  std::vector<std::size_t> numbers;
  for (std::size_t block = 0; block < array.places.size(); ++block) {
    const ExtentSpan start = array.start_of(block);
    const ExtentSpan count = array.count_of(block);
    if (volume(count) == 0) continue;
    if (!result.outside && !fits(start, count, array.shape)) result.outside = block;
    result.missing_cells -= std::min(result.missing_cells, volume(count));
    boxes.push_back({{start.begin(), start.end()}, {count.begin(), count.end()}});
    numbers.push_back(block);
  }
  std::vector<const Box*> pointers;
  pointers.reserve(boxes.size());
  for (const Box& box : boxes) pointers.push_back(&box);
  if (const auto pair = find_overlap(pointers)) {
    result.overlap = std::minmax(numbers[pair->first], numbers[pair->second]);
  }
  return result;
}

}  // namespace bp5
