#include "bp5/base/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "bp5/base/limits.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {

void expect_overwrite(MutableBytes bytes) {
  constexpr u64 kLeast = 64 * kKiB;
  const auto page = static_cast<u64>(sysconf(_SC_PAGESIZE));
  const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
  const auto populate = [&](u64 low, u64 high) {
    low = round_up(low, page);
    if (low + kLeast > high) return;
    populate_pages(bytes.subspan(low - begin, (high - low) / page * page));
  };
  const u64 end = begin + bytes.size();
  const u64 middle = std::min(round_up(begin, kHugePage), end);
  populate(begin, middle);
  populate(std::max(middle, end / kHugePage * kHugePage), end);
}

}  // namespace bp5
