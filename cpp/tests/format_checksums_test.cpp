#include "bp5/format/checksums.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(Checksums, PiecesOfAnySizeGiveTheSumsOfTheTiles) {
  const Checksumming rule{16, 99};
  Random random(1);
  TileChecksummer summer;
  for (std::size_t size = 0; size < 70; ++size) {
    const Bytes block = random.bytes(size);
    const auto piece_at = [&](std::size_t at, std::size_t longest) {
      return ByteSpan(block).subspan(at, std::min(longest, size - at));
    };
    Bytes expected;
    for (std::size_t at = 0; at < size; at += 16)
      put<u32>(expected, rule.of_tile(piece_at(at, 16)));
    ASSERT_EQ(rule.size_after(size), expected.size());
    for (const std::size_t piece : {1, 7, 16, 40}) {
      summer.start(rule);
      for (std::size_t at = 0; at < size; at += piece) summer.update(piece_at(at, piece));
      ASSERT_EQ(copy_of(summer.result()), expected) << size << " in pieces of " << piece;
    }
  }
}

TEST(Checksums, TakeNoRoomWhenOff) {
  TileChecksummer summer;
  summer.start({});
  summer.update(bytes_of("block"));
  EXPECT_TRUE(summer.result().empty());
  EXPECT_EQ(Checksumming().size_after(5), 0U);
}

TEST(Checksums, DependOnThePlace) {
  const auto sum = [](u32 seed) { return Checksumming{kTileSize, seed}.of_tile(bytes_of("tile")); };
  for (const u32 other : {checksum_seed(0, 2, 3), checksum_seed(1, 0, 3), checksum_seed(1, 2, 0),
                          checksum_seed(1, 3, 2)}) {
    EXPECT_NE(sum(other), sum(checksum_seed(1, 2, 3)));
  }
}

}  // namespace
}  // namespace bp5
