#include "bp5/base/region.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

struct CountingSource final : ByteSource {
  Bytes bytes;
  mutable u64 fetched = 0;

  void fetch(u64 position, MutableBytes out) const override {
    std::ranges::copy(ByteSpan(bytes).subspan(position, out.size()), out.begin());
    fetched += out.size();
  }
};

TEST(Region, PartsKeepTheirPlaceInTheFile) {
  const Region part = Region(bytes_of("abcdefgh"), "md.0", 100).part(2, 4, "part");
  EXPECT_EQ(part.position(), 102U);
  EXPECT_EQ(part.as<std::string>(), "cdef");
  EXPECT_EQ(part.get<u16>(1, "word"), 0x6564);
  EXPECT_EQ(part.from(4, "rest").size(), 0U);
  EXPECT_FAULT(part.get<u32>(1, "count"), damaged,
               "md.0, byte 103: count needs 4 bytes at offset 1 of only 4");
  EXPECT_FAULT(part.refuse("version ", 9), unsupported,
               "md.0, byte 102: version 9 is not supported");
}

TEST(Region, RefusesRangesThatLeaveItOrWrapAround) {
  const Region region(bytes_of("abcdefgh"), "md.0");
  EXPECT_FAULT(region.from(9, "rest"), damaged, "rest");
  EXPECT_FAULT(region.part(4, ~u64{0} - 1, "part"), damaged, "part");
  EXPECT_FAULT(region.part(~u64{0}, 2, "part"), damaged, "byte 8: part");
  EXPECT_FAULT(region.items(0, u64{1} << 61, 8, "list"), damaged, "list is too long");
}

TEST(Region, TextEndsAtItsNul) {
  for (std::size_t size = 0; size < 120; ++size) {
    const std::string text(size, 'a');
    const std::string stored = "x" + text + '\0' + "y";
    const Region region(bytes_of(stored), "md.0");
    ASSERT_EQ(region.text(1, "name"), text);
    EXPECT_FAULT(region.part(0, 1 + size, "").text(1, "name"), damaged, "name has no end");
  }
}

TEST(Region, FetchesOnlyWhatIsRead) {
  CountingSource source;
  source.bytes = packed<u32>({1, 2, 3, 4, 5});
  const Region part = Region(source, "md.0", 4, 12).from(4, "part");
  EXPECT_EQ(part.as<std::vector<u32>>(), (std::vector<u32>{3, 4}));
  EXPECT_FAULT(part.get<u32>(8, "word"), damaged, "byte 16");
  EXPECT_EQ(source.fetched, 8U);
}

TEST(Cursor, ReadsWhatWasPut) {
  Bytes bytes;
  put<u8>(bytes, 7);
  put_sized(bytes, bytes_of("name"));
  put<u16>(bytes, 3);
  append(bytes, bytes_of("ab"));
  Cursor cursor(Region(bytes, "md.0"));
  EXPECT_EQ(cursor.get<u8>("tag"), 7);
  EXPECT_EQ(cursor.sized("name").as<std::string>(), "name");
  EXPECT_FAULT(cursor.sized<u16>("unit"), damaged, "byte 15: unit needs 3 bytes");
  EXPECT_FALSE(cursor.done());
  EXPECT_EQ(cursor.take(cursor.remaining(), "rest").as<std::string>(), "ab");
  EXPECT_TRUE(cursor.done());
}

}  // namespace
}  // namespace bp5
