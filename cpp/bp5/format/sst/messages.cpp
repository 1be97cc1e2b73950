#include "bp5/format/sst/messages.hpp"

#include "bp5/format/sst/fields.hpp"

namespace bp5::sst {
namespace {

struct SignalNames {
  std::string_view message, handle, step;
};

/// By `Signal::Kind`.
constexpr std::array<SignalNames, 5> kSignals{{{"ReaderActivate", "WSR_Stream", ""},
                                               {"ReaderRequestStep", "WSR_Stream", ""},
                                               {"ReleaseTimestep", "WSR_Stream", "Timestep"},
                                               {"ReaderClose", "WSR_Stream", ""},
                                               {"WriterClose", "RS_Stream", "FinalTimestep"}}};

/// How a side's two arrays of ranks are called, with their structures and the handles in those.
struct RankNames {
  std::string_view count, control, control_type, control_handle, data, data_type, data_handle;
};
constexpr RankNames kReaderRanks{"ReaderCohortSize", "CP_ReaderInfo", "cp_reader",
                                 "reader_ID",        "DP_ReaderInfo", "EvpathReaderContactInfo",
                                 "reader_ID"};
constexpr RankNames kWriterRanks{"WriterCohortSize", "cp_WriterInfo", "cp_writer",
                                 "WriterID",         "dp_WriterInfo", "EvpathWriterContactInfo",
                                 "writer_ID"};

void encode_ranks(const FieldWriter& out, const RankNames& names,
                  const std::vector<RankContact>& ranks) {
  out.number(names.count, ranks.size());
  const u64 control = out.array(names.control, ranks.size(), 8);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    out.target(control + 8 * i, names.control_type)
        .text("ContactInfo", ranks[i].contact)
        .number(names.control_handle, ranks[i].control_handle);
  }
  const u64 data = out.array(names.data, ranks.size(), 8);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    out.target(data + 8 * i, names.data_type)
        .text("ContactString", ranks[i].contact)
        .number(names.data_handle, ranks[i].data_handle);
  }
}

std::vector<RankContact> decode_ranks(const FieldReader& in, const RankNames& names) {
  std::vector<RankContact> ranks;
  for (u64 i = 0; i < std::max<u64>(in.number(names.count), 1); ++i) {
    const FieldReader control = in.item_target(names.control, names.control_type, i);
    ranks.push_back({control.text("ContactInfo"), control.number(names.control_handle),
                     in.item_target(names.data, names.data_type, i).number(names.data_handle)});
  }
  return ranks;
}

void encode_blocks(const FieldWriter& out, std::string_view name, const std::vector<Bytes>& all) {
  constexpr u64 kBlockSize = 16;
  const u64 first = out.array(name, all.size(), kBlockSize);
  for (std::size_t i = 0; i < all.size(); ++i) {
    out.at(first + kBlockSize * i, "SstBlock")
        .number("BlockSize", all[i].size())
        .bytes("BlockData", all[i]);
  }
}

std::vector<Bytes> decode_blocks(const FieldReader& in, std::string_view name) {
  std::vector<Bytes> all;
  for (u64 i = 0; in.pointer(name) != 0 && i < in.number("cohort_size"); ++i) {
    all.push_back(in.item(name, "SstBlock", i).bytes("BlockData", "BlockSize"));
  }
  return all;
}

StepMessage decode_step(const FieldReader& in, const Region& record) {
  StepMessage step{in.number("RS_Stream"),
                   in.number("timestep"),
                   {},
                   decode_blocks(in, "metadata"),
                   decode_blocks(in, "attribute_data")};
  for (auto block = in.target("formats", "FFSFormatBlock"); block;
       block = block->target("Next", "FFSFormatBlock")) {
    const Bytes id = block->bytes("FormatIDRep", "FormatIDRepLen");
    step.formats.push_back({Region(id, record.file()).get<FormatId>(0, "format ID"),
                            block->bytes("FormatServerRep", "FormatServerRepLen")});
  }
  return step;
}

WriterResponse decode_response(const FieldReader& in, const Region& record) {
  const std::optional<FieldReader> given = in.target("WriterConfigParams", "SstParams");
  if (!given || given->number("StepDistributionMode") > 2) {
    record.reject(0, "the writer's parameters are missing or wrong");
  }
  return {in.ticket("WriterResponseCondition"),
          decode_ranks(in, kWriterRanks),
          static_cast<Distribution>(given->number("StepDistributionMode")),
          given->has("RemoteGroup") ? Dialect::adios_2_12 : Dialect::adios_2_10,
          given->number("MarshalMethod"),
          given->number("CPCommPattern") != 0,
          given->number("IsRowMajor") != 0};
}

/// A visitor of messages.
class Encoder {
 public:
  explicit Encoder(Dialect dialect) : dialect_(dialect) {}

  EncodedMessage operator()(const Query& query) const {
    return build("DPQuery", [&](const FieldWriter& out) {
      out.number("writer_ID", query.stream_handle)
          .number("writer_response_condition", query.ticket);
    });
  }

  EncodedMessage operator()(const QueryResponse& response) const {
    return build("DPQueryResponse", [&](const FieldWriter& out) {
      out.number("writer_response_condition", response.ticket)
          .text("writer_data_plane", response.data_plane);
    });
  }

  EncodedMessage operator()(const Registration& registration) const {
    return build("ReaderRegister", [&](const FieldWriter& out) {
      out.number("writer_ID", registration.stream_handle)
          .number("writer_response_condition", registration.ticket);
      encode_ranks(out, kReaderRanks, registration.ranks);
    });
  }

  EncodedMessage operator()(const WriterResponse& response) const {
    return build("WriterResponse", [&](const FieldWriter& out) {
      out.number("WriterResponseCondition", response.ticket);
      out.target(out.place("WriterConfigParams"), "SstParams")
          .number("MarshalMethod", response.marshalling)
          .number("StepDistributionMode", static_cast<u64>(response.distribution))
          .text("DataTransport", std::string(kDataPlane))
          .number("RendezvousReaderCount", 1)
          .number("IsRowMajor", response.is_row_major ? 1 : 0)
          .text("ControlTransport", "sockets");
      encode_ranks(out, kWriterRanks, response.ranks);
    });
  }

  EncodedMessage operator()(const StepMessage& step) const {
    return build("timestepMetadata", [&](const FieldWriter& out) {
      out.number("RS_Stream", step.handle)
          .number("timestep", step.step)
          .number("cohort_size", std::max(step.records.size(), step.attributes.size()));
      u64 pointer = out.place("formats");
      for (const Format& format : step.formats) {
        pointer = out.target(pointer, "FFSFormatBlock")
                      .bytes("FormatServerRep", format.description)
                      .number("FormatServerRepLen", format.description.size())
                      .bytes("FormatIDRep", format.id)
                      .number("FormatIDRepLen", format.id.size())
                      .place("Next");
      }
      encode_blocks(out, "metadata", step.records);
      encode_blocks(out, "attribute_data", step.attributes);
    });
  }

  EncodedMessage operator()(const Signal& signal) const {
    const SignalNames& names = kSignals.at(static_cast<std::size_t>(signal.kind));
    return build(names.message, [&](const FieldWriter& out) {
      out.number(names.handle, signal.handle);
      if (!names.step.empty()) out.number(names.step, signal.step);
    });
  }

  EncodedMessage operator()(const ReadRequest& request) const {
    return build("EvpathReadRequest", [&](const FieldWriter& out) {
      out.number("Timestep", request.step)
          .number("Offset", request.offset)
          .number("Length", request.size)
          .number("WS_Stream", request.handle)
          .number("RS_Stream", request.reply_handle)
          .number("RequestingRank", request.rank)
          .number("NotifyCondition", request.ticket);
    });
  }

  EncodedMessage operator()(const ReadReply& reply) const {
    u64 data_pointer = 0;
    EncodedMessage head = build("EvpathReadReply", [&](const FieldWriter& out) {
      out.number("Timestep", reply.step)
          .number("DataLength", reply.size)
          .number("RS_Stream", reply.handle)
          .number("NotifyCondition", reply.ticket);
      data_pointer = out.place("Data");
    });
    const u64 fixed_size = head.record.size() - RecordBuilder::kBodyOffset;
    store<u64>(&head.record[sizeof(FormatId)], fixed_size + reply.size);
    store<u64>(&head.record[RecordBuilder::kBodyOffset + data_pointer],
               reply.size > 0 ? fixed_size : 0);
    return head;
  }

  EncodedMessage operator()(const auto& /*other*/) const {
    throw std::logic_error("this message has no record");
  }

 private:
  EncodedMessage build(std::string_view name, const auto& fill) const {
    const MessageLayout& layout = layout_of(name, dialect_);
    RecordBuilder builder(layout.format.id, layout.description.structures[0].size);
    fill(FieldWriter(builder, layout.description));
    Bytes record = std::move(builder).finish();
    if (layout.description.body_offset() < RecordBuilder::kBodyOffset) {  // It has no length.
      record.erase(record.begin() + sizeof(FormatId), record.begin() + sizeof(FormatId) + 8);
    }
    return {&layout, std::move(record)};
  }

  Dialect dialect_;
};

}  // namespace

EncodedMessage encode_message(const Message& message, Dialect dialect) {
  return std::visit(Encoder(dialect), message);
}

Message decode_message(const Description& description, const Region& record) {
  const std::string& name = description.structures[0].name;
  Received received{&description, record.from(description.body_offset(), "message"), record.size()};
  const FieldReader in(received, name, 0);
  if (name == "timestepMetadata") return decode_step(in, record);
  if (name == "EvpathReadRequest") {
    return ReadRequest{in.number("Timestep"),       in.number("Offset"),
                       in.number("Length"),         in.number("WS_Stream"),
                       in.number("RS_Stream"),      in.number("RequestingRank"),
                       in.ticket("NotifyCondition")};
  }
  if (name == "EvpathReadReply") {
    return ReadReply{in.number("Timestep"), in.number("DataLength"), in.number("RS_Stream"),
                     in.ticket("NotifyCondition"), in.pointer("Data")};
  }
  for (std::size_t kind = 0; kind < kSignals.size(); ++kind) {
    const auto& [message, handle, step] = kSignals[kind];
    if (name != message) continue;
    return Signal{static_cast<Signal::Kind>(kind), in.number(handle),
                  step.empty() ? 0 : in.number(step)};
  }
  if (name == "DPQuery") {
    return Query{in.number("writer_ID"), in.ticket("writer_response_condition")};
  }
  if (name == "DPQueryResponse") {
    return QueryResponse{in.ticket("writer_response_condition"), in.text("writer_data_plane")};
  }
  if (name == "ReaderRegister") {
    return Registration{in.number("writer_ID"), in.ticket("writer_response_condition"),
                        decode_ranks(in, kReaderRanks)};
  }
  if (name == "WriterResponse") return decode_response(in, record);
  return Ignored();
}

}  // namespace bp5::sst
