#include "bp5/storage/file_system.hpp"

#include <algorithm>
#include <cerrno>

#include "bp5/base/error.hpp"
#include "bp5/base/parallel.hpp"
#include "bp5/base/profile.hpp"

namespace bp5 {

std::size_t ReadFile::read_up_to(u64 position, MutableBytes out) const {
  std::size_t done = 0;
  while (done < out.size()) {
    const std::ptrdiff_t result = read_some(position + done, out.subspan(done));
    if (result == -EINTR) continue;
    if (result < 0) fail_io(static_cast<int>(-result), path_);
    if (result == 0) break;
    done += result;
  }
  return done;
}

void ReadFile::read(u64 position, MutableBytes out) const {
  if (read_up_to(position, out) < out.size()) {
    fail(Fault::damaged, path_, " is cut short: it has ", size(), " bytes, but should reach byte ",
         position + out.size());
  }
}

void ReadFile::read_many(std::span<const ReadRange> ranges, std::size_t in_flight) const {
  parallel_for(ranges.size(), in_flight,
               [&](std::size_t i, std::size_t) { read(ranges[i].position, ranges[i].out); });
}

Bytes ReadFile::read_rest(u64 position) const {
  Bytes bytes(std::max(size(), position) - position);
  bytes.resize(read_up_to(position, bytes));
  return bytes;
}

void File::write(u64 position, ByteSpan bytes, ByteSpan tail) {
  const Timed timed(Activity::writing);
  Profile::count_write(bytes.size() + tail.size());
  while (!bytes.empty() || !tail.empty()) {
    if (bytes.empty()) std::swap(bytes, tail);
    const std::ptrdiff_t result = write_some(position, bytes, tail);
    if (result == -EINTR) continue;
    if (result <= 0) fail_io(result == 0 ? ENOSPC : static_cast<int>(-result), path());
    const std::size_t of_bytes = std::min<std::size_t>(result, bytes.size());
    bytes = bytes.subspan(of_bytes);
    tail = tail.subspan(result - of_bytes);
    position += result;
  }
}

}  // namespace bp5
