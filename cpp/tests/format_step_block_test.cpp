#include "bp5/format/checksums.hpp"
#include "bp5/format/step_block.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

struct SampleStepBlock {
  std::vector<Bytes> records{packed<u64>({1, 2}), packed<u64>({3})};
  Bytes attributes;
  IndexHeader header;
  u64 number = 4;
  WriterMap map{0, 2, {0, 1}};
  StepRecord record{800, step_block_size(records, attributes), 0, {16, 32}};

  Bytes encode(const Trailer& trailer = {616, 3, kTileSize}) const {
    return encode_step_block({header, number, map, record}, records, attributes, trailer);
  }

  StepBlock decode(ByteSpan bytes) const {
    StepBlock block = decode_step_block({header, number, map, record}, Region(bytes, "md.0"));
    block.verify_records();
    return block;
  }
};

TEST(StepBlock, RoundTrips) {
  for (const Bytes& attributes : {Bytes(), packed<u64>({9})}) {
    const SampleStepBlock sample{.attributes = attributes};
    const Bytes bytes = sample.encode();
    EXPECT_EQ(bytes.size(), sample.record.size);
    EXPECT_EQ(copy_of(ByteSpan(bytes).first(40)),
              packed<u64>({bytes.size() - 8, 16, 8, attributes.size(), 0}));
    const StepBlock block = sample.decode(bytes);
    ASSERT_EQ(block.records.size(), 2U);
    EXPECT_EQ(block.records[0].as<Bytes>(), sample.records[0]);
    EXPECT_EQ(block.records[1].as<Bytes>(), sample.records[1]);
    ASSERT_EQ(block.attributes.size(), attributes.empty() ? 0U : 1U);
    for (const Region& found : block.attributes) EXPECT_EQ(found.as<Bytes>(), attributes);
    const Trailer trailer = block.trailer.value_or(Trailer());
    EXPECT_TRUE(trailer.formats_size == 616 && trailer.generation == 3 &&
                trailer.tile_size == kTileSize);
  }
}

TEST(StepBlock, ReadsThoseOfAdios2WithoutATrailer) {
  const SampleStepBlock sample;
  const Bytes bytes = packed<u64>({56, 8, 8, 0, 8, 1, 2, 3});
  const StepBlock block = sample.decode(bytes);
  EXPECT_FALSE(block.trailer);
  EXPECT_EQ(block.records.at(1).as<Bytes>(), packed<u64>({2}));
  EXPECT_EQ(block.attributes.at(0).as<Bytes>(), packed<u64>({3}));
  EXPECT_FAULT(sample.decode(patched<u64>(bytes, 16, ~u64{0})), damaged, "record needs");
  EXPECT_FAULT(sample.decode(Bytes(64)), damaged, "not where md.idx says");
}

TEST(StepBlock, NoticesEveryFlippedBit) {
  const SampleStepBlock sample{.attributes = packed<u64>({9})};
  const Bytes bytes = sample.encode();
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    Bytes flipped = bytes;
    flipped[bit / 8] ^= std::byte{1} << bit % 8;
    const Fault fault = bit / 8 + 1 == bytes.size() ? Fault::later_version : Fault::damaged;
    ASSERT_TRUE(fails_with(fault, "md.0", [&] { sample.decode(flipped); })) << bit;
  }
}

TEST(StepBlock, ChecksumCoversTheIndexButNotTheFlagsThatChange) {
  const Bytes bytes = SampleStepBlock().encode();
  std::vector<SampleStepBlock> changed(6);
  changed[0].header.column_major = true;
  changed[1].header.flattened = true;
  changed[2].number = 5;
  changed[3].map.subfiles = {1, 0};
  changed[4].record.position = 0;
  changed[5].record.pieces[1] = 40;
  for (const SampleStepBlock& sample : changed)
    EXPECT_FAULT(sample.decode(bytes), damaged, "checksum mismatch");
  EXPECT_TRUE((SampleStepBlock{.header = {.active = true, .lock_host = 1}}).decode(bytes).trailer);
}

TEST(StepBlock, VerifiesLargeRecordsOnlyWhenAsked) {
  const SampleStepBlock sample{.records = {Random(1).bytes(70000), Bytes(8)}};
  Bytes bytes = sample.encode();
  EXPECT_NO_THROW(sample.decode(bytes));
  bytes[69000] ^= std::byte{1};
  const StepBlock block = decode_step_block(
      {sample.header, sample.number, sample.map, sample.record}, Region(bytes, "md.0"));
  EXPECT_FAULT(block.verify_records(), damaged, "variable records");
}

TEST(StepBlock, RefusesAnUnknownTileSize) {
  const SampleStepBlock sample;
  EXPECT_NO_THROW(sample.decode(sample.encode({.tile_size = 0})));
  EXPECT_FAULT(sample.decode(sample.encode({.tile_size = 1})), unsupported, "tile of 1 bytes");
}

}  // namespace
}  // namespace bp5
