#include <unistd.h>

#include <future>

#include "bp5/comm/threads.hpp"
#include "bp5/read/reader.hpp"
#include "bp5/stream/stream_catalog.hpp"
#include "bp5/stream/stream_writer.hpp"
#include "bp5/write/sync_writer.hpp"
#include "feed_inbox.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

TEST(SstContact, ReadsWhatAdios2Writes) {
  const sst::ContactFile file = sst::decode_contact_file(
      "#ADIOS2-SST v0\n0x5593d4f6eee0:AAMAAJTJ8o3LjQAAATkCmAEAAH/e55DED+stOg==", "a.sst");
  EXPECT_EQ(file.handle, 0x5593d4f6eee0U);
  const sst::Contact contact = sst::decode_contact(file.contact, "a.sst");
  EXPECT_EQ(format_address(contact.address, contact.port), "127.0.0.1:36299");
  EXPECT_FALSE(contact.is_bp5);
  EXPECT_TRUE(sst::decode_contact(sst::encode_contact(contact), "").is_bp5);
  EXPECT_FAULT(sst::decode_contact_file("#ADIOS2-SST v0\n0x", "a.sst"), no_dataset, "a.sst");
}

/// A greeting, a step, a reply with `data`, and a signal.
Bytes conversation(ByteSpan data) {
  Bytes wire = sst::encode_greeting({}, false);
  const auto say = [&](const sst::Message& message, ByteSpan rest) {
    const auto [layout, record] = sst::encode_message(message, sst::Dialect::adios_2_10);
    sst::encode_announcement(layout->format, wire);
    sst::encode_frame(record, rest.size(), wire);
    append(wire, rest);
  };
  say(sst::StepMessage{7, 3, {attribute_format()}, {Bytes(5), Bytes(9)}, {{}, Bytes(1)}}, {});
  say(sst::ReadReply{3, data.size(), 7, 1}, data);
  say(sst::Signal{sst::Signal::Kind::writer_close, 7, 3}, {});
  return wire;
}

std::vector<sst::Message> hear(ByteSpan wire, std::size_t piece, Bytes& data) {
  sst::Inbox inbox("the peer", false, [&](const sst::ReadReply& reply) {
    return reply.size == data.size() ? data.data() : nullptr;
  });
  std::vector<sst::Message> heard;
  sst::feed(inbox, wire, piece, [&](sst::Message message) { heard.push_back(std::move(message)); });
  return heard;
}

TEST(SstInbox, TakesBytesInPiecesOfAnySize) {
  const Bytes data = Random(1).bytes(1000);
  for (const std::size_t piece : {1, 7, 300, 100'000}) {
    Bytes found(data.size());
    const std::vector<sst::Message> heard = hear(conversation(data), piece, found);
    ASSERT_EQ(heard.size(), 4U);
    const auto& step = std::get<sst::StepMessage>(heard[1]);
    EXPECT_EQ(step.records, (std::vector{Bytes(5), Bytes(9)}));
    EXPECT_EQ(step.formats.at(0).description, attribute_format().description);
    EXPECT_EQ(found, data);
    EXPECT_EQ(std::get<sst::Signal>(heard[3]).step, 3U);
  }
}

TEST(SstInbox, BlamesThePeerForAnyChangedByte) {
  Bytes data(16);
  const Bytes wire = conversation(data);
  for (std::size_t at = 0; at < wire.size(); at += 3) {
    const Bytes changed = patched<u8>(wire, at, static_cast<u8>(wire[at]) ^ 0x90U);
    EXPECT_TRUE(works_or_blames("the peer", [&] { hear(changed, wire.size(), data); })) << at;
  }
}

constexpr u64 kStreamedSteps = 6;
constexpr u64 kCellsPerRank = 40'000;

void write_stream(const std::string& path, const std::shared_ptr<Comm>& comm) {
  WriteOptions options{.checksums = false};
  options.open_stream = [](const std::string& where, Team& team) {
    return open_stream(where, team, {.readers = 2});
  };
  SyncWriter writer({&null_file_system(), path}, std::make_shared<Team>(comm), options);
  const Extents shape{comm->nodes().size() * kCellsPerRank};
  const Extents start{comm->rank() * kCellsPerRank};
  for (u64 step = 0; step < kStreamedSteps; ++step) {
    const Extents values(kCellsPerRank, 10 * step + comm->rank());
    const View view{Layout::row_major(Extents{kCellsPerRank}, 8),
                    reinterpret_cast<const std::byte*>(values.data())};
    writer.begin_step();
    writer.put({"x", Kind::global, {view, DType::uint64}, {}, shape, start});
    writer.commit();
  }
  writer.close();
}

void read_stream(const std::string& path, const std::shared_ptr<Comm>& comm) {
  auto owned = std::make_unique<StreamCatalog>(path, std::make_shared<Team>(comm), 60);
  StreamCatalog& catalog = *owned;
  Reader reader(std::move(owned), {});
  for (u64 step = 0; step < kStreamedSteps; ++step) {
    ASSERT_EQ(catalog.advance(60), step);
    Extents values(3 * kCellsPerRank);
    reader.read(
        catalog.find(step, "x").value(), {{0, values.size()}},
        {Layout::row_major(Extents{values.size()}, 8), reinterpret_cast<std::byte*>(values.data())},
        Bytes(8));
    for (u64 rank = 0; rank < 3; ++rank) {
      EXPECT_EQ(values[(rank + 1) * kCellsPerRank - 1], 10 * step + rank);
    }
  }
  EXPECT_EQ(catalog.advance(60), std::nullopt);
  EXPECT_FAULT(catalog.find(kStreamedSteps - 1, "x"), bad_value, "has been released");
}

TEST(Stream, GoesFromThreeRanksToTwoReaders) {
  const std::string path = concat(testing::TempDir(), "bp5-", getpid(), ".sst");
  const auto job = [&](const auto& end, const Extents& nodes) {
    return std::async(std::launch::async, [&, nodes] {
      run_on_threads(nodes, [&](const std::shared_ptr<Comm>& comm) { end(path, comm); });
    });
  };
  std::array jobs{job(write_stream, {0, 0, 0}), job(read_stream, {0, 0}), job(read_stream, {0})};
  for (std::future<void>& done : jobs) done.get();
  EXPECT_EQ(posix_file_system().kind(path), PathKind::missing);
}

}  // namespace
}  // namespace bp5
