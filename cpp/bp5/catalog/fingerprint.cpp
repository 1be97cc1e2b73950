#include "bp5/catalog/fingerprint.hpp"

#include "bp5/base/crc32c.hpp"
#include "bp5/format/step_block.hpp"

namespace bp5 {

Fingerprint Fingerprint::take(const ReadFile& file, u64 position, u64 size) {
  constexpr u64 kMostBytes = 16 * kKiB;
  Bytes bytes(std::min(size, kMostBytes));
  file.read(position, bytes);
  const Region region(bytes, file.path(), position);
  const bool is_trailer = bytes.size() == kTrailerSize && ends_in_trailer(region);
  return {position, bytes.size(), is_trailer ? identity_in_trailer(region) : crc32c(bytes)};
}

bool Fingerprint::is_in(const ReadFile& file) const {
  try {
    return size == 0 || take(file, position, size) == *this;
  } catch (const Error& error) {
    if (!error.is_damage()) throw;
    return false;
  }
}

void fail_rewritten(std::string_view path) {
  fail(Fault::damaged, path, " was cut back or replaced after it was opened");
}

}  // namespace bp5
