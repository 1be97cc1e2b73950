#include "bp5/catalog/catalog.hpp"

#include "bp5/base/minmax.hpp"

namespace bp5 {

Bytes StoredArray::bounds(std::size_t first, std::size_t last) const {
  const DType type = variable.dtype;
  if (!is_ordered(type)) return {};
  MinMax all(type);
  const std::size_t size = size_of(type);
  if (is_value(variable.kind)) {
    all.update(ByteSpan(numbers).subspan(first * size, (last - first) * size));
  } else {
    if (minmax.empty()) return {};
    for (std::size_t block = first; block < last; ++block) {
      if (volume(count_of(block)) == 0) continue;
      const ByteSpan pair = ByteSpan(minmax).subspan(2 * size * block, 2 * size);
      const BoundsState state = classify_bounds(type, pair);
      if (state == BoundsState::valid) {
        all.update(pair);
      } else if (state != BoundsState::both_nan || !only_nan_is_marked) {
        return {};
      }
    }
  }
  return all.has_values() ? copy_of(all.bounds()) : Bytes();
}

bool StoredArray::join_blocks() {
  const auto axis = static_cast<std::size_t>(std::ranges::find(shape, kJoinedAxis) - shape.begin());
  if (axis == shape.size()) return false;
  u64 length = 0;
  for (std::size_t at = axis; at < counts.size() && length <= kMaxExtent; at += ndim) {
    starts[at] = length;
    length += counts[at];
  }
  shape[axis] = length;
  return true;
}

std::string StoredArray::title() const {
  return concat("variable '", variable.name, "' of step ", step);
}

void Catalog::require_earlier(const Fingerprint& earlier, std::string_view path) {
  const Fingerprint own = fingerprint();
  if (earlier == own) return;
  if (earlier.position > own.end() || earlier.size > own.end() - earlier.position) {
    fail_rewritten(path);
  }
  require(earlier);
}

}  // namespace bp5
