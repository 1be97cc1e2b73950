#include "bp5/write/blocks/copy_arena.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(CopyArena, CopiesOfAnySizeStayApartAndOutliveIt) {
  Extents sizes{0, 1, 3 * kMiB, 63, 64 * kKiB, kMiB, kMiB + 1, 0};
  sizes.insert(sizes.end(), 300, 40 * kKiB + 8);
  std::vector<std::shared_ptr<std::byte>> copies;
  {
    CopyArena arena;
    for (const u64 size : sizes) {
      copies.push_back(arena.take(size));
      std::fill_n(copies.back().get(), size, static_cast<std::byte>(copies.size()));
    }
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const ByteSpan bytes(copies[i].get(), sizes[i]);
    EXPECT_EQ(std::ranges::count(bytes, static_cast<std::byte>(i + 1)), sizes[i]) << i;
  }
}

}  // namespace
}  // namespace bp5
