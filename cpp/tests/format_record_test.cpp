#include "bp5/format/record.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

using Stored = std::vector<std::pair<Variable, Entry>>;

Stored every_kind() {
  return {
      {{"byte", Kind::scalar, DType::uint8, false, false, 1}, {"\x07"}},
      {{"z", Kind::scalar, DType::complex128, false, false, 16}, {"0123456789abcdef"}},
      {{"rank", Kind::local_value, DType::int32, false, false, 4}, {"abcd"}},
      {{"title", Kind::scalar, DType::string}, {"wake"}},
      {{"blank", Kind::scalar, DType::string}, {}},
      {{"8_10_E/x [0]", Kind::global, DType::float64, false, true, 8},
       {"", 2, {4, 6}, {2, 6, 2, 3}, {0, 0, 2, 3}, {0, 96}, {}, packed({1.0, 2.0, -3.0, 4.0})}},
      {{"x", Kind::joined, DType::float32, true, true, 4},
       {"", 2, {kJoinedAxis, 3}, {5, 3}, {}, {144}, {41}, packed({0.F, 1.F})}},
      {{"debug", Kind::local, DType::complex64, true, false, 8}, {"", 1, {}, {9}, {}, {185}, {30}}},
      {{"unwritten", Kind::global, DType::int16, false, true, 2}, {"", 1, {10}}},
  };
}

std::vector<RecordItem> items_of(const Stored& stored) {
  std::vector<RecordItem> items;
  for (const auto& [variable, entry] : stored) items.push_back({items.size(), &variable, &entry});
  return items;
}

struct EncodedRecord {
  explicit EncodedRecord(const Stored& stored) {
    std::vector<RecordItem> items = items_of(stored);
    bytes = RecordEncoder().encode(items, 215, formats);
  }

  std::vector<Format> formats;
  Bytes bytes;
};

Stored decode_whole_record(ByteSpan description, ByteSpan bytes) {
  const Region origin(description, "run.bp/mmd.0");
  const RecordLayout layout(decode_description(origin), origin);
  const Record record(layout, Region(bytes, "run.bp/md.0"));
  Stored stored;
  for (std::size_t i = 0; i < layout.fields().size(); ++i) {
    if (!record.has(i)) continue;
    auto& [variable, entry] = stored.emplace_back(layout.fields()[i].variable, Entry());
    record.read_head(i, entry);
    if (!is_value(variable.kind)) record.append_blocks(i, entry);
  }
  return stored;
}

void expect_record_round_trip(const Stored& stored) {
  const EncodedRecord encoded(stored);
  const Stored decoded = decode_whole_record(encoded.formats.at(0).description, encoded.bytes);
  EXPECT_EQ(encoded.bytes.size() % 8, 0U);
  ASSERT_EQ(decoded.size(), stored.size());
  const auto parts = [](const Entry& e) {
    return std::tie(e.value, e.ndim, e.shape, e.counts, e.starts, e.locations, e.frame_sizes,
                    e.minmax);
  };
  for (std::size_t i = 0; i < stored.size(); ++i) {
    EXPECT_TRUE(decoded[i].first == stored[i].first) << stored[i].first.name;
    EXPECT_TRUE(parts(decoded[i].second) == parts(stored[i].second)) << stored[i].first.name;
  }
}

/// The variables of a record whose fields after the three leading ones are `fields`.
std::vector<RecordField> parsed_fields(const std::vector<FieldDescription>& fields,
                                       u8 version = 2) {
  Description description{describe_record({}).structures, version};
  for (const FieldDescription& field : fields) description.structures[0].fields.push_back(field);
  return RecordLayout(description, {}).fields();
}

TEST(Record, RoundTripsEveryKind) { expect_record_round_trip(every_kind()); }

TEST(Record, RoundTripsEveryType) {
  Stored stored;
  for (u8 code = 1; DType{code} < DType::string; ++code) {
    const DType type{code};
    const auto size = static_cast<u32>(size_of(type));
    const std::string name(name_of(type));
    const Bytes minmax = Random(code).bytes(is_ordered(type) ? 2 * size : 0);
    stored.push_back(
        {{name, Kind::scalar, type, false, false, size}, {std::string(size, char(code))}});
    stored.push_back({{name + "s", Kind::global, type, false, is_ordered(type), size},
                      {"", 1, {3}, {2}, {1}, {code}, {}, minmax}});
  }
  expect_record_round_trip(stored);
}

TEST(Record, BitmapHoldsAnyNumberOfVariables) {
  for (const std::size_t count : {0, 1, 63, 64, 65, 128}) {
    Stored stored(count, every_kind()[0]);
    for (std::size_t i = 0; i < count; ++i) stored[i].first.name = std::to_string(i);
    expect_record_round_trip(stored);

    const EncodedRecord encoded(stored);
    const RecordLayout layout(decode_description(Region(encoded.formats[0].description, "")), {});
    const Record record(layout, Region(encoded.bytes, "md.0"));
    EXPECT_FALSE(record.has(count));
    EXPECT_EQ(record.stream_size(), 215U);
    EXPECT_EQ(layout.find("63"), count > 63 ? std::optional<std::size_t>(63) : std::nullopt);
  }
}

TEST(Record, UsesTheFieldNamesOfAdios2) {
  const EncodedRecord encoded(every_kind());
  const Description description = decode_description(Region(encoded.formats[0].description, ""));
  std::string fields;
  for (const auto& field : description.structures[0].fields)
    fields += field.name + ":" + field.type + " ";
  EXPECT_EQ(fields,
            "BitFieldCount:integer BitField:integer[BitFieldCount] DataBlockSize:integer "
            "BPg_byte:unsigned integer BPg_z:complex8 BPl_rank:integer BPg_title:string "
            "BPg_blank:string BPG_8_10_8_10_E/x [0]:MetaArrayMM8 BPJ_4_9_x:MetaArrayOpMM4 "
            "BPL_8_12_debug:MetaArrayOp BPG_2_2_unwritten:MetaArrayMM2 ");
}

TEST(Record, EncoderHandsOutEachFormatOnce) {
  const Stored stored = every_kind();
  std::vector<RecordItem> items = items_of(stored);
  RecordEncoder encoder;
  std::vector<Format> formats;
  const Bytes first = encoder.encode(items, 0, formats);
  EXPECT_EQ(encoder.encode(items, 0, formats), first);
  ASSERT_EQ(formats.size(), 1U);
  EXPECT_EQ(Record::format_of(Region(first, "md.0")), formats[0].id);

  encoder.encode(std::span(items).first(2), 0, formats);
  encoder.forget();
  encoder.encode(items, 0, formats);
  ASSERT_EQ(formats.size(), 3U);
  EXPECT_NE(formats[1].id, formats[0].id);
  EXPECT_EQ(formats[2].id, formats[0].id);
}

TEST(Record, RefusesImpossibleArrays) {
  const EncodedRecord encoded({every_kind()[5]});
  const auto decode_with = [&](std::size_t word, u64 value) {
    const std::size_t offset = RecordBuilder::kBodyOffset + 24 + 8 * word;
    decode_whole_record(encoded.formats[0].description, patched<u64>(encoded.bytes, offset, value));
  };
  EXPECT_FAULT(decode_with(0, 0), damaged, "has 0 dimensions");
  EXPECT_FAULT(decode_with(0, 33), damaged, "has 33 dimensions");
  EXPECT_FAULT(decode_with(1, (u64{1} << 63) + 2), damaged, "blocks of 2 dimensions");
  EXPECT_FAULT(decode_with(2, 3), damaged, "but 3 extents");
  EXPECT_FAULT(decode_with(3, 0), damaged, "Shape is missing");
  EXPECT_FAULT(decode_with(4, ~u64{0}), damaged, "Count needs");
}

TEST(Record, DamageNeverLeavesTheBytes) {
  // An array without blocks ends in zeros that only ADIOS2 reads, so it must not come last.
  Stored stored = every_kind();
  std::swap(stored.back(), stored[stored.size() - 2]);
  const EncodedRecord encoded(stored);
  const Bytes& description = encoded.formats[0].description;
  for (std::size_t at = 0; at < encoded.bytes.size(); at += 3) {
    EXPECT_FAULT(decode_whole_record(description, ByteSpan(encoded.bytes).first(at)), damaged,
                 "md.0")
        << at;
    EXPECT_TRUE(works_or_blames("md.0", [&] {
      decode_whole_record(description, patched<u8>(encoded.bytes, at, 0xff));
    })) << at;
  }
  for (std::size_t at = 0; at < 600; at += 3) {
    EXPECT_TRUE(works_or_blames("run.bp", [&] {
      decode_whole_record(patched<u8>(description, at, '9'), encoded.bytes);
    })) << at;
  }
}

TEST(RecordLayout, ParsesStructAndDerivedArrays) {
  const auto fields = parsed_fields({{"BPG_24_16_0200000102030405060708ff_p", "MetaArray", 64, 24},
                                     {"BPG-4-YQA=-8_10_curl", "MetaArrayMM8", 64, 88}});
  ASSERT_EQ(fields.size(), 2U);
  const auto id = load<FormatId>(packed<u8>({2, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 255}).data());
  EXPECT_EQ(fields[0].variable,
            (Variable{"p", Kind::global, DType::structure, false, false, 24, id}));
  EXPECT_EQ(fields[1].variable, (Variable{"curl", Kind::global, DType::float64, false, true, 8}));
}

TEST(RecordLayout, ParsesTheRunsOfVersionOne) {
  std::vector<FieldDescription> described;
  for (const auto& [name, length] : {std::pair{"BPG_8_10+5Oblosc+MM_T_Count", 9},
                                     {"BPL_4_3_n_Count_Count", 7},
                                     {"BPG_4_9+MM_u_Count", 8}}) {
    for (int i = 0; i < length; ++i) {
      described.push_back({i == 4 ? name : "BPG_0_Dims", "integer", 8,
                           static_cast<u32>(24 + 8 * described.size())});
    }
  }
  described.push_back({"BPg_time", "float", 8, 216});
  const auto fields = parsed_fields(described, 1);
  ASSERT_EQ(fields.size(), 4U);
  EXPECT_EQ(fields[0].variable, (Variable{"T", Kind::global, DType::float64, true, true, 8}));
  EXPECT_EQ(fields[1].variable, (Variable{"n_Count", Kind::local, DType::int32, false, false, 4}));
  EXPECT_EQ(fields[2].variable, (Variable{"u", Kind::global, DType::float32, false, true, 4}));
  EXPECT_EQ(fields[2].offset, 152U);
  EXPECT_EQ(fields[3].variable.name, "time");
  described.resize(4);
  EXPECT_FAULT(parsed_fields(described, 1), damaged, "incomplete");
}

TEST(RecordLayout, RefusesMalformedFields) {
  for (const char* name : {"", "BP", "BPX_8_10_x", "BPG_8_10", "BPG_4_10_x", "BPG_8_0_x",
                           "BPG_8_17_x", "BPG_8_14_x", "BPG_99999999999_10_x", "BPG_8_16_02_x",
                           "BPG_8_16_0200000102030405060708fg_x", "BPG-99-YQA=-8_10_x"}) {
    EXPECT_FAULT(parsed_fields({{name, "MetaArray", 56, 24}}), damaged, "malformed field") << name;
  }
  EXPECT_FAULT(parsed_fields({{"BPG_8_10_x", "float", 8, 24}}), damaged, "malformed field 'float'");
  EXPECT_FAULT(RecordLayout({{{"Attributes"}}}, {}), damaged, "holds no variables");
}

TEST(RecordLayout, DecodesTheMembersOfAStruct) {
  const auto members_with = [](const FieldDescription& second) {
    return decode_members({{{"particle", 32, {{"id", "integer", 4, 0}, second}}}}, 32, {});
  };
  const std::vector<Member> members = members_with({"r", "float[3]", 8, 8});
  ASSERT_EQ(members.size(), 2U);
  EXPECT_EQ(members[0].length, 0U);
  const auto& [name, dtype, offset, length] = members[1];
  EXPECT_TRUE(name == "r" && dtype == DType::float64 && offset == 8 && length == 3);
  EXPECT_FAULT(members_with({"r", "float[4]", 8, 8}), damaged, "outside its struct");
  EXPECT_FAULT(members_with({"id", "float", 8, 8}), damaged, "no name of its own");
  EXPECT_FAULT(members_with({"s", "string", 8, 8}), unsupported, "string member");
}

}  // namespace
}  // namespace bp5
