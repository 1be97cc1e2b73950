#include "bp5/format/sst/layouts.hpp"

#include <map>

namespace bp5::sst {
namespace {

FieldDescription number(const char* name, u32 size, u32 offset) {
  return {name, "integer", size, offset};
}

FieldDescription text(const char* name, u32 offset) { return {name, "string", 8, offset}; }

Structure parameters(Dialect dialect) {
  Structure all{"SstParams",
                160,
                {number("MarshalMethod", 8, 0),
                 number("verbose", 4, 8),
                 number("RegistrationMethod", 8, 16),
                 number("StepDistributionMode", 8, 24),
                 text("DataTransport", 32),
                 text("WANDataTransport", 40),
                 number("OpenTimeoutSecs", 4, 48),
                 number("RendezvousReaderCount", 4, 52),
                 number("QueueLimit", 4, 56),
                 number("ReserveQueueLimit", 4, 60),
                 number("QueueFullPolicy", 8, 64),
                 number("IsRowMajor", 4, 72),
                 number("FirstTimestepPrecious", 4, 76),
                 text("ControlTransport", 80),
                 text("NetworkInterface", 88),
                 text("ControlInterface", 96),
                 text("DataInterface", 104),
                 number("CPCommPattern", 8, 112),
                 number("CompressionMethod", 8, 120),
                 number("AlwaysProvideLatestTimestep", 4, 128),
                 number("SpeculativePreloadMode", 4, 132),
                 number("SpecAutoNodeThreshold", 4, 136),
                 number("ReaderShortCircuitReads", 4, 140),
                 number("StatsLevel", 4, 144),
                 number("UseOneTimeAttributes", 4, 148)}};
  if (dialect == Dialect::adios_2_12) {
    all.fields.push_back(text("RemoteGroup", 152));
    all.size += 8;
  }
  all.fields.push_back(text("ControlModule", all.size - 8));
  return all;
}

std::vector<Description> of_opening(Dialect dialect) {
  const Structure settings = parameters(dialect);
  const FieldDescription stream = number("writer_ID", 8, 0);
  const FieldDescription ticket = number("writer_response_condition", 4, 8);
  return {
      {{{"DPQuery", 16, {stream, ticket}}}},
      {{{"DPQueryResponse",
         16,
         {number("writer_response_condition", 4, 0), text("writer_data_plane", 8)}}}},
      {{{"ReaderRegister",
         40,
         {stream,
          ticket,
          number("ReaderCohortSize", 4, 12),
          number("SpecPreload", 4, 16),
          {"CP_ReaderInfo", "(*cp_reader)[ReaderCohortSize]", 16, 24},
          {"DP_ReaderInfo", "(*EvpathReaderContactInfo)[ReaderCohortSize]", 24, 32}}},
        {"cp_reader", 16, {text("ContactInfo", 0), number("reader_ID", 8, 8)}},
        {"EvpathReaderContactInfo", 24, {text("ContactString", 0), number("reader_ID", 8, 16)}}}},
      {{{"WriterResponse",
         40,
         {number("WriterResponseCondition", 4, 0),
          number("WriterCohortSize", 4, 4),
          {"WriterConfigParams", "*SstParams", settings.size, 8},
          number("NextStepNumber", 8, 16),
          {"cp_WriterInfo", "(*cp_writer)[WriterCohortSize]", 16, 24},
          {"dp_WriterInfo", "(*EvpathWriterContactInfo)[WriterCohortSize]", 16, 32}}},
        settings,
        {"cp_writer", 16, {text("ContactInfo", 0), number("WriterID", 8, 8)}},
        {"EvpathWriterContactInfo", 16, {text("ContactString", 0), number("writer_ID", 8, 8)}}}},
  };
}

std::vector<Description> of_steps(Dialect dialect) {
  const u32 width = dialect == Dialect::adios_2_12 ? 8 : 4;
  const FieldDescription to_writer = number("WSR_Stream", 8, 0);
  const FieldDescription to_reader = number("RS_Stream", 8, 0);
  return {
      {{{"timestepMetadata",
         56,
         {to_reader,
          number("timestep", width, 8),
          number("cohort_size", 4, 8 + width),
          number("preload_mode", 4, 12 + width),
          {"formats", "*FFSFormatBlock", 40, 24},
          {"metadata", "SstBlock[cohort_size]", 16, 32},
          {"attribute_data", "SstBlock[cohort_size]", 16, 40}}},
        {"FFSFormatBlock",
         40,
         {{"FormatServerRep", "char[FormatServerRepLen]", 1, 0},
          number("FormatServerRepLen", 8, 8),
          {"FormatIDRep", "char[FormatIDRepLen]", 1, 16},
          number("FormatIDRepLen", 8, 24),
          {"Next", "*FFSFormatBlock", 40, 32}}},
        {"SstBlock", 16, {number("BlockSize", 8, 0), {"BlockData", "char[BlockSize]", 1, 8}}}}},
      {{{"ReaderActivate", 8, {to_writer}}}},
      {{{"ReaderRequestStep", 8, {to_writer}}}},
      {{{"ReleaseTimestep", 16, {to_writer, number("Timestep", width, 8)}}}},
      {{{"ReaderClose", 8, {to_writer}}}},
      {{{"WriterClose", 16, {to_reader, number("FinalTimestep", width, 8)}}}},
      {{{"EvpathReadRequest",
         48,
         {number("Timestep", 8, 0), number("Offset", 8, 8), number("Length", 8, 16),
          number("WS_Stream", 8, 24), number("RS_Stream", 8, 32), number("RequestingRank", 4, 40),
          number("NotifyCondition", 4, 44)}}}},
      {{{"EvpathReadReply",
         40,
         {number("Timestep", 8, 0),
          number("DataLength", 8, 8),
          number("RS_Stream", 8, 16),
          {"Data", "char[DataLength]", 1, 24},
          number("NotifyCondition", 4, 32)}}}},
  };
}

using Layouts = std::map<std::string, MessageLayout, std::less<>>;

Layouts layouts_in(Dialect dialect) {
  Layouts layouts;
  for (const auto& group : {of_opening(dialect), of_steps(dialect)}) {
    for (const Description& description : group) {
      layouts[description.structures[0].name] = {description, make_format(description)};
    }
  }
  return layouts;
}

}  // namespace

const MessageLayout& layout_of(std::string_view name, Dialect dialect) {
  // Never destroyed, since threads may outlive `main`.
  static const auto& all =
      *new std::array{layouts_in(Dialect::adios_2_10), layouts_in(Dialect::adios_2_12)};
  return all.at(static_cast<std::size_t>(dialect)).find(name)->second;
}

}  // namespace bp5::sst
