#include "bp5/base/crc32c.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(Crc32c, GivesTheKnownValues) {
  Bytes ascending;
  for (u8 i = 0; i < 32; ++i) put<u8>(ascending, i);
  for (const auto crc : {crc32c, crc32c_portable}) {
    EXPECT_EQ(crc({}, 0), 0U);
    EXPECT_EQ(crc(bytes_of("123456789"), 0), 0xe3069283U);
    EXPECT_EQ(crc(Bytes(32), 0), 0x8a9136aaU);
    EXPECT_EQ(crc(Bytes(32, std::byte{0xff}), 0), 0x62a8ab43U);
    EXPECT_EQ(crc(ascending, 0), 0x46dd794eU);
  }
}

TEST(Crc32c, HardwareEqualsPortableAtEveryLength) {
  const Bytes bytes = Random(1).bytes(9600);
  const ByteSpan misaligned = ByteSpan(bytes).subspan(3);
  u32 expected = 0xdeadbeefU;
  for (std::size_t size = 0; size < misaligned.size(); ++size) {
    ASSERT_EQ(crc32c(misaligned.first(size), 0xdeadbeefU), expected) << size;
    expected = crc32c_portable(misaligned.subspan(size, 1), expected);
  }
}

TEST(Crc32c, ContinuesFromAnyPoint) {
  const Bytes bytes = Random(2).bytes(70001);
  const u32 whole = crc32c_portable(bytes);
  for (std::size_t cut = 0; cut < bytes.size(); cut += 1 + cut) {
    for (const auto crc : {crc32c, crc32c_portable}) {
      ASSERT_EQ(crc(ByteSpan(bytes).subspan(cut), crc(ByteSpan(bytes).first(cut), 0)), whole)
          << cut;
    }
  }
}

}  // namespace
}  // namespace bp5
