#include "bp5/format/description.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

Description two_structures() {
  return {{{"Outer", 24, {{"n", "integer", 8, 0}, {"list", "Inner[n]", 4, 8}}},
           {"Inner", 4, {{"x", "float", 4, 0}}}}};
}

Description description_in(ByteSpan bytes) { return decode_description(Region(bytes, "mmd.0")); }

TEST(Description, RoundTripsWithPadding) {
  Bytes bytes = encode_description(two_structures());
  bytes.resize(bytes.size() + 4);
  const Description decoded = description_in(bytes);
  EXPECT_EQ(decoded.structures, two_structures().structures);
  EXPECT_EQ(decoded.version, 2);
}

TEST(Description, HasTheLayoutOfFfs) {
  Bytes expected = packed<u8>({0, 76, 0, 2, 0, 0, 0, 0, 0, 68, 2, 0});
  append(expected, packed<u32>({44, 1, 8, 0x00021c08, 0x08000038, 0, 46, 48, 8, 0}));
  append(expected, bytes_of({"S\0x\0float\0\0", 12}));
  expected.resize(76);
  EXPECT_EQ(encode_description({{{"S", 8, {{"x", "float", 8, 0}}}}}), expected);
}

TEST(Description, RoundTripsBeyondSixteenBitLengths) {
  Description large = two_structures();
  large.structures[0].fields[0].name.assign(70000, 'n');
  EXPECT_EQ(description_in(encode_description(large)).structures, large.structures);
}

TEST(Description, BodyOffsetDependsOnPointersAndVersion) {
  Description description = two_structures();
  EXPECT_EQ(description.body_offset(), 24U);
  EXPECT_EQ((Description{description.structures, 1}).body_offset(), 16U);
  description.structures[0].fields.pop_back();
  EXPECT_EQ(description.body_offset(), 16U);
}

TEST(Description, RefusesOtherMachinesAndVersions) {
  const Bytes bytes = encode_description(two_structures());
  EXPECT_FAULT(description_in(patched<u8>(bytes, 2, 1)), unsupported, "big-endian");
  EXPECT_FAULT(description_in(patched<u8>(bytes, 3, 3)), unsupported, "version 3");
  EXPECT_FAULT(description_in(patched<u8>(bytes, 8 + 16, 4)), other_machine, "32-bit machine");
}

TEST(Description, RefusesDamage) {
  const Bytes bytes = encode_description(two_structures());
  EXPECT_FAULT(description_in(patched<u32>(bytes, 8 + 8, ~0U)), damaged, "field list");
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_FAULT(description_in(ByteSpan(bytes).first(at)), damaged, "mmd.0") << at;
    EXPECT_TRUE(works_or_blames("mmd.0", [&] { description_in(patched<u8>(bytes, at, 0xff)); }))
        << at;
  }
}

TEST(Description, RefusesFieldsThatShareALongName) {
  Structure structure{"S", 8, std::vector<FieldDescription>(20)};
  structure.fields[0].name.assign(1000, 'n');
  Bytes bytes = encode_description({{structure}});
  for (std::size_t i = 1; i < 20; ++i) store(&bytes[36 + 16 * i], load<u32>(&bytes[36]));
  EXPECT_FAULT(description_in(bytes), damaged, "field names overlap");
}

TEST(Description, IdHoldsTheLengthAndDependsOnTheContents) {
  const Format format = make_format(two_structures());
  EXPECT_EQ(__builtin_bswap32(load<u32>(format.id.data())),
            0x02000000 + format.description.size() / 4);
  EXPECT_NE(format_id(patched<u8>(format.description, 20, 25)), format.id);
}

TEST(Description, FormatEntryRoundTrips) {
  const Format format = make_format(two_structures());
  Bytes entry;
  encode_format(format, entry);
  const FormatHead head = decode_format_head(Region(entry, "mmd.0"));
  EXPECT_EQ(head.id, format.id);
  EXPECT_EQ(head.description_size, format.description.size());
  EXPECT_EQ(copy_of(ByteSpan(entry).subspan(kFormatHeadSize)), format.description);
  EXPECT_FAULT(decode_format_head(Region(patched<u64>(entry, 0, 16), "mmd.0")), damaged,
               "16 bytes");
}

TEST(Description, ValueTypesRoundTrip) {
  for (u8 code = 1; DType{code} <= DType::string; ++code) {
    const DType type{code};
    EXPECT_EQ(value_dtype(value_field_type(type), size_of(type), {}), type);
  }
  EXPECT_EQ(value_dtype("char", 1, {}), DType::int8);
  EXPECT_FAULT(value_dtype("float", 2, {}), unsupported, "'float' of 2 bytes");
}

}  // namespace
}  // namespace bp5
