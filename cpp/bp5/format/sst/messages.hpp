// SST's messages as plain structs. A handle is a number that one side invents and the other
// echoes, and a ticket pairs a reply with its request.
#pragma once

#include <variant>

#include "bp5/format/sst/layouts.hpp"

namespace bp5::sst {

enum class Distribution : u8 { all, round_robin, on_demand };

/// The only way of moving data that bp5 has: ADIOS2's `DataTransport=WAN`.
inline constexpr std::string_view kDataPlane = "evpath";
inline constexpr u64 kBp5Marshalling = 2;

/// One that asks for nothing, or for what bp5 leaves out.
struct Ignored {};

/// Begins a connection, from either side.
struct Greeting {};

struct Query {
  u64 stream_handle = 0;
  u32 ticket = 0;
};

struct QueryResponse {
  u32 ticket = 0;
  std::string data_plane;
};

struct RankContact {
  std::string contact;
  u64 control_handle = 0;
  u64 data_handle = 0;
};

struct Registration {
  u64 stream_handle = 0;
  u32 ticket = 0;
  std::vector<RankContact> ranks;
};

struct WriterResponse {
  u32 ticket = 0;
  std::vector<RankContact> ranks;
  Distribution distribution = Distribution::all;
  Dialect dialect = Dialect::adios_2_12;
  u64 marshalling = kBp5Marshalling;
  bool connects_all_ranks = false;  ///< `CPCommPattern=Peer`.
  bool is_row_major = true;
};

struct StepMessage {
  u64 handle = 0;
  u64 step = 0;
  std::vector<Format> formats;
  std::vector<Bytes> records;     ///< Of each writer rank. None if the step was discarded.
  std::vector<Bytes> attributes;  ///< Of each writer rank, and mostly empty.
};

/// A message of the control connection that has at most a step to tell.
struct Signal {
  enum class Kind : u8 { activate, request_step, release, reader_close, writer_close };
  Kind kind = Kind::activate;
  u64 handle = 0;
  u64 step = 0;
};

struct ReadRequest {
  u64 step = 0;
  u64 offset = 0;
  u64 size = 0;
  u64 handle = 0;
  u64 reply_handle = 0;
  u64 rank = 0;  ///< The reader's.
  u32 ticket = 0;
};

/// Without its data, which follow it so that they need no copy.
struct ReadReply {
  /// Between two bp5s, a small step's data go ahead of it under this ticket, without a request.
  static constexpr u32 kUnasked = 0;
  static constexpr u64 kLongestUnasked = 4096;

  u64 step = 0;
  u64 size = 0;
  u64 handle = 0;
  u32 ticket = 0;
  u64 data_offset = 0;  ///< Where they begin in a received record's body.
};

using Message = std::variant<Ignored, Greeting, Query, QueryResponse, Registration, WriterResponse,
                             StepMessage, Signal, ReadRequest, ReadReply>;

struct EncodedMessage {
  const MessageLayout* layout = nullptr;
  Bytes record;
};

/// Takes all but `Ignored` and `Greeting`.
EncodedMessage encode_message(const Message& message, Dialect dialect);
/// For a `ReadReply`, `record` need only reach the end of the first structure.
Message decode_message(const Description& description, const Region& record);

}  // namespace bp5::sst
