#include "bp5/format/attributes.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

using AttributeList = std::vector<Attribute>;

AttributeList varied_attributes() {
  return {{"dt", DType::float64, false, packed({0.5})},
          {"one", DType::int32, true, packed({1})},
          {"none", DType::uint8, true},
          {"E/unit", DType::string, false, {}, {"V/m"}},
          {"", DType::string, false, {}, {""}},
          {"no labels", DType::string, true},
          {"labels", DType::string, true, {}, {"x", "", "longer than one chunk of text"}}};
}

AttributeList attributes_in(ByteSpan record,
                            const Description& description = attribute_description()) {
  return decode_attributes(description, Region(record, "md.0"));
}

TEST(Attributes, RoundTrip) {
  for (const AttributeList& attributes : {varied_attributes(), AttributeList()}) {
    const Bytes record = encode_attributes(attributes);
    EXPECT_EQ(record.size() % 8, 0U);
    EXPECT_EQ(load<FormatId>(record.data()), attribute_format().id);
    EXPECT_EQ(attributes_in(record), attributes);
  }
}

TEST(Attributes, RoundTripEveryNumericType) {
  Random random(1);
  AttributeList attributes;
  for (u8 code = 1; is_dtype_code(code); ++code) {
    const DType type{code};
    if (size_of(type) == 0) continue;
    attributes.push_back({"single", type, false, random.bytes(size_of(type))});
    attributes.push_back({"array", type, true, random.bytes(3 * size_of(type))});
  }
  EXPECT_EQ(attributes_in(encode_attributes(attributes)), attributes);
}

TEST(Attributes, NamesBeginWithTheTagsOfAdios2) {
  const Bytes record = encode_attributes(varied_attributes());
  for (const char* name : {":dt", "Eone", ">E/unit", "Plabels"}) {
    EXPECT_NE(text_of(record).find(name), std::string::npos) << name;
  }
}

TEST(Attributes, DecodeInTheOldStyle) {
  Description description{{{"Attributes",
                            48,
                            {{"BPg_4_3_n", "integer", 4, 0},
                             {"BPg_8_14_code", "string", 8, 8},
                             {"BPG_a[0]_ElemCount", "integer", 8, 16},
                             {"BPG_a[0]", "float[BPG_a[0]_ElemCount]", 4, 24},
                             {"BPG_s_ElemCount", "integer", 8, 32},
                             {"BPG_s", "string[BPG_s_ElemCount]", 8, 40}}}}};
  RecordBuilder builder({}, 48);
  builder.set(0, 7);
  builder.point_to_text(8, "wake");
  builder.set(16, 2);
  builder.point_to_array(24, packed({1.F, 2.F}));
  builder.set(32, 1);
  builder.point_to_text(builder.point_to_zeros(40, 8), "x");
  const Bytes record = std::move(builder).finish();
  const AttributeList expected{{"n", DType::int32, false, packed({7})},
                               {"code", DType::string, false, {}, {"wake"}},
                               {"a[0]", DType::float32, true, packed({1.F, 2.F})},
                               {"s", DType::string, true, {}, {"x"}}};
  EXPECT_EQ(attributes_in(record, description), expected);
  description.structures[0].fields.pop_back();
  EXPECT_FAULT(attributes_in(record, description), damaged, "malformed field");
}

TEST(Attributes, RefuseImpossibleTypesAndSizes) {
  const auto round_trip = [](const Attribute& attribute) {
    attributes_in(encode_attributes({&attribute, 1}));
  };
  EXPECT_FAULT(round_trip({"a", DType::int32, true, Bytes(6)}), damaged, "impossible size 6");
  EXPECT_FAULT(round_trip({"a", DType::int32, false, Bytes(8)}), damaged, "impossible size 8");
  EXPECT_FAULT(round_trip({"a", DType::string, false}), damaged, "impossible size 0");
  EXPECT_FAULT(round_trip({"a", DType::structure}), unsupported, "struct attribute 'a'");

  const Bytes record = encode_attributes(varied_attributes());
  for (const char tag : {'\0', '0', 'B', '>', 'S', '\xff'}) {
    EXPECT_FAULT(attributes_in(patched<char>(record, text_of(record).find(":dt"), tag)), damaged,
                 "no valid type");
  }
  EXPECT_FAULT(attributes_in(record, {{{"MetaData"}}}), damaged, "the format 'MetaData'");
}

TEST(Attributes, RefuseValuesThatShareALargeTarget) {
  Attribute labels{"labels", DType::string, true, {}, std::vector<std::string>(20)};
  labels.strings[0].assign(1000, 'x');
  Bytes record = encode_attributes({&labels, 1});
  const std::size_t pointers = text_of(record).find("xxx") - 8 * labels.strings.size();
  for (std::size_t i = 1; i < 20; ++i)
    store(&record[pointers + 8 * i], load<u64>(&record[pointers]));
  EXPECT_FAULT(attributes_in(record), damaged, "overlap");
}

TEST(Attributes, DamageNeverLeavesTheBytes) {
  const Bytes record = encode_attributes(varied_attributes());
  const u64 used = RecordBuilder::kBodyOffset + load<u64>(&record[sizeof(FormatId)]);
  for (std::size_t at = 0; at < used; ++at) {
    EXPECT_FAULT(attributes_in(ByteSpan(record).first(at)), damaged, "md.0") << at;
    EXPECT_TRUE(works_or_blames("md.0", [&] { attributes_in(patched<u8>(record, at, 0xff)); }))
        << at;
  }
}

}  // namespace
}  // namespace bp5
