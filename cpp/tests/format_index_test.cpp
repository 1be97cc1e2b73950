#include "bp5/base/limits.hpp"
#include "bp5/format/index.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

IndexHeader header_in(ByteSpan bytes) { return decode_index_header(Region(bytes, "md.idx")); }

/// Three steps under two maps, as they lie in md.idx.
struct SampleIndex {
  std::vector<WriterMap> maps{{0, 2, {0, 1}}, {1, 1, {0}}};
  std::vector<StepRecord> steps{
      {0, 80, 0, {0, 0}}, {80, 96, 1, {8, 4, 16, 8, 0, 8}}, {176, 48, 0, {32}}};
  Bytes bytes = encode_index_header({});
  Extents ends;

  SampleIndex() {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (i % 2 == 0) encode_map(maps[i / 2], bytes);
      encode_step_record(steps[i], bytes);
      ends.push_back(bytes.size());
    }
  }
};

/// Passes `index` what follows its last step in `file`.
Index& catch_up(Index& index, ByteSpan file) {
  index.extend(Region(file, "md.idx").from(index.length_with(index.steps().size()), "records"));
  return index;
}

std::size_t steps_in(ByteSpan file) {
  Index index;
  return catch_up(index, file).steps().size();
}

TEST(IndexHeader, HasTheLayoutOfAdios2) {
  const Bytes bytes = encode_index_header({.active = true});
  ASSERT_EQ(bytes.size(), kIndexHeaderSize);
  EXPECT_TRUE(text_of(bytes).starts_with("ADIOS-BP v2."));
  EXPECT_EQ(copy_of(ByteSpan(bytes).subspan(31, 11)),
            packed<u8>({0, '2', '<', '0', 0, 0, 5, 2, 1, 'n', 0}));
}

TEST(IndexHeader, RoundTrips) {
  for (u32 flags = 0; flags < 8; ++flags) {
    const IndexHeader header = header_in(
        encode_index_header({(flags & 1) != 0, (flags & 2) != 0, (flags & 4) != 0, 9, ~u64{5}}));
    EXPECT_EQ(header.active + 2U * header.column_major + 4U * header.flattened, flags);
    EXPECT_EQ(header.creator_minor, 9);
    EXPECT_EQ(header.lock_host, ~u64{5});
  }
}

TEST(IndexHeader, RefusesOtherFormats) {
  const Bytes bytes = encode_index_header({});
  EXPECT_FAULT(header_in(patched<u8>(bytes, 36, 1)), unsupported, "big-endian");
  EXPECT_FAULT(header_in(patched<u8>(bytes, 37, 4)), unsupported, "BP version 4.2");
  EXPECT_FAULT(header_in(patched<u8>(bytes, 38, 3)), unsupported, "BP version 5.3");
  EXPECT_FAULT(header_in(ByteSpan(bytes).first(40)), damaged, "header");
}

TEST(Index, RecordsHaveTheLayoutOfAdios2) {
  Bytes bytes;
  encode_map({1, 2, {3}}, bytes);
  encode_step_record({4, 5, 0, {6}}, bytes);
  Bytes expected = packed({'w'});
  append(expected, packed<u64>({32, 1, 1, 2, 3}));
  put<char>(expected, 's');
  append(expected, packed<u64>({32, 4, 5, 0, 6}));
  EXPECT_EQ(bytes, expected);
}

TEST(Index, FollowsAFileThatGrowsByteByByte) {
  const SampleIndex sample;
  Index index;
  for (std::size_t size = kIndexHeaderSize; size <= sample.bytes.size(); ++size) {
    const std::size_t complete = std::ranges::upper_bound(sample.ends, size) - sample.ends.begin();
    ASSERT_EQ(catch_up(index, ByteSpan(sample.bytes).first(size)).steps().size(), complete) << size;
  }
  for (std::size_t i = 0; i < 3; ++i) {
    const StepRecord& found = index.steps()[i].record;
    const StepRecord& step = sample.steps[i];
    EXPECT_TRUE(found.position == step.position && found.size == step.size &&
                found.flushes == step.flushes)
        << i;
    EXPECT_EQ(found.pieces, step.pieces);
    EXPECT_EQ(index.map_of(i), sample.maps[i / 2]);
    EXPECT_EQ(index.length_with(i + 1), sample.ends[i]);
  }
}

TEST(Index, TruncatingForgetsLaterMaps) {
  SampleIndex sample;
  Index index;
  catch_up(index, sample.bytes).truncate(1);
  sample.bytes.resize(sample.ends[0]);
  encode_step_record(sample.steps[0], sample.bytes);
  ASSERT_EQ(catch_up(index, sample.bytes).steps().size(), 2U);
  EXPECT_EQ(index.map_of(1), sample.maps[0]);
}

TEST(Index, TheLaterOfAdjacentMapsCounts) {
  SampleIndex sample;
  encode_map(sample.maps[1], sample.bytes);
  encode_map(sample.maps[0], sample.bytes);
  encode_step_record(sample.steps[0], sample.bytes);
  Index index;
  EXPECT_EQ(catch_up(index, sample.bytes).map_of(3), sample.maps[0]);
}

TEST(Index, ZerosLeftByACrashAreNoStep) {
  const SampleIndex sample;
  for (const std::size_t written : {0, 1, 2, 9}) {
    Bytes bytes = sample.bytes;
    bytes.resize(sample.ends[0] + written);
    bytes.resize(sample.ends[1]);
    EXPECT_EQ(steps_in(bytes), 1U) << written;
  }
}

TEST(Index, SkipsOnlyEmptyUnknownRecords) {
  SampleIndex sample;
  put<char>(sample.bytes, 'x');
  put<u64>(sample.bytes, 0);
  encode_step_record(sample.steps[2], sample.bytes);
  EXPECT_EQ(steps_in(sample.bytes), 4U);
  EXPECT_FAULT(steps_in(patched<u64>(sample.bytes, sample.ends[2] + 1, 8)), damaged,
               "unknown record type 120");
}

TEST(Index, AWrongLengthIsNotTakenForAnUnfinishedRecord) {
  const SampleIndex sample;
  Index index;
  EXPECT_FAULT(catch_up(index, patched<u64>(sample.bytes, sample.ends[0] + 1, 1 << 20)), damaged,
               "cannot describe 2 writers and 1 flushes");
  EXPECT_EQ(index.steps().size(), 1U);
}

TEST(Index, RefusesImpossibleMaps) {
  const SampleIndex sample;
  const auto with_word = [&](std::size_t word, u64 value) {
    return patched<u64>(sample.bytes, kIndexHeaderSize + 9 + 8 * word, value);
  };
  EXPECT_FAULT(steps_in(with_word(0, 0)), damaged, "0 writers");
  EXPECT_FAULT(steps_in(with_word(0, (u64{1} << 61) + 2)), damaged, "cannot describe");
  EXPECT_FAULT(steps_in(with_word(2, kMaxWriters + 1)), damaged, "subfiles");
  EXPECT_FAULT(steps_in(with_word(4, kMaxWriters + 1)), damaged, "subfiles");
  EXPECT_FAULT(steps_in(patched<char>(sample.bytes, kIndexHeaderSize, 's')), damaged,
               "before any writer map");
}

TEST(Index, LocatesBlocksAcrossFlushes) {
  const StepRecord record{0, 0, 2, {0, 0, 0, 0, ~u64{0}, 100, 10, 200, 0, 300}};
  EXPECT_EQ(record.locate(1, 9), 109U);
  EXPECT_EQ(record.locate(1, 10), 300U);
  EXPECT_EQ(record.locate(1, 25), 315U);
  EXPECT_FALSE(record.locate(1, ~u64{0}));
  EXPECT_FALSE(record.locate(0, 1));
}

}  // namespace
}  // namespace bp5
