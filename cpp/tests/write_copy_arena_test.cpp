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

TEST(CopyArena, LargeCopiesDoNotMakeSmallOnesTakeMore) {
  CopyArena arena;
  const std::shared_ptr<std::byte> first = arena.take(8);
  for (std::ptrdiff_t count = 1; count <= 4; ++count) {
    const std::shared_ptr<std::byte> large = arena.take(3 * kMiB);
    EXPECT_EQ(large.use_count(), 1);
    EXPECT_EQ(arena.take(8).get(), first.get() + count * kCacheLine);
  }
}

}  // namespace
}  // namespace bp5
