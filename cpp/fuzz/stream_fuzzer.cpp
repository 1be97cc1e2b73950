// Takes arbitrary bytes for what a peer sends, and for a contact file. Only `Error` may come of it.
#include <filesystem>
#include <fstream>

#include "bp5/format/attributes.hpp"
#include "tests/feed_inbox.hpp"

namespace bp5::sst {
namespace {

void hear(ByteSpan wire, std::size_t piece) {
  Bytes data;
  Inbox inbox("input", false, [&](const ReadReply& reply) {
    data.resize(reply.size);
    return reply.ticket % 2 == 0 ? data.data() : nullptr;
  });
  feed(inbox, wire, piece, [](const Message& message) {
    if (const auto* const registration = std::get_if<Registration>(&message)) {
      decode_contact(registration->ranks.at(0).contact, "input");
    }
  });
}

/// A conversation for each kind of message.
void write_seeds(const std::filesystem::path& folder) {
  const std::string contact = encode_contact({});
  const std::vector<RankContact> ranks{{contact, 1, 2}, {contact, 3, 4}};
  std::ofstream(folder / "contact") << encode_contact_file({1, contact, "host"});
  for (const Message& message : std::initializer_list<Message>{
           Query(), QueryResponse{1, "evpath"}, Registration{1, 2, ranks}, WriterResponse{1, ranks},
           StepMessage{1, 2, {attribute_format()}, {Bytes(9)}, {Bytes(3)}},
           Signal{Signal::Kind::release}, ReadRequest(), ReadReply{1, 300}}) {
    const auto [layout, record] = encode_message(message, Dialect::adios_2_12);
    const u64 data_size = std::holds_alternative<ReadReply>(message) ? 300 : 0;
    Bytes wire = encode_greeting({}, false);
    encode_announcement(layout->format, wire);
    encode_frame(record, data_size, wire);
    wire.resize(wire.size() + data_size);
    std::ofstream(folder / layout->description.structures[0].name) << text_of(wire);
  }
}

}  // namespace
}  // namespace bp5::sst

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses the names.
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  if (*count > 1 && std::filesystem::is_directory((*words)[1])) bp5::sst::write_seeds((*words)[1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace bp5;
  const ByteSpan input = std::as_bytes(std::span(data, size));
  try {
    if (text_of(input).starts_with('#')) {
      sst::decode_contact(sst::decode_contact_file(text_of(input), "input").contact, "input");
    } else {
      sst::hear(input, size % 3 == 0 ? 61 : size);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
