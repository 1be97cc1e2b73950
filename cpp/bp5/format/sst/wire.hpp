// What a connection carries: a greeting, and then frames with formats and messages.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "bp5/base/limits.hpp"
#include "bp5/format/sst/contact.hpp"
#include "bp5/format/sst/messages.hpp"

namespace bp5::sst {

/// The side that connects also gives its port.
Bytes encode_greeting(const Contact& own, bool is_caller);
/// It must precede the first message in that format, on each connection.
void encode_announcement(const Format& format, Bytes& out);
/// `data_size` more bytes must follow.
void encode_frame(ByteSpan record, u64 data_size, Bytes& out);

/// Turns the bytes of one connection into messages. It takes memory only for bytes that have come.
class Inbox {
 public:
  /// Where the data of a reply go, or null to drop them. It is asked again for each part.
  using Target = std::function<std::byte*(const ReadReply&)>;

  /// `peer` is for messages.
  Inbox(std::string peer, bool is_from_caller, Target target)
      : peer_(std::move(peer)),
        greeting_size_(is_from_caller ? 24 : 20),
        target_(std::move(target)) {}

  void allow_frames_of(u64 size) { longest_frame_ = size; }

  /// Where to receive the next bytes. `advance` must follow.
  MutableBytes room();
  void advance(std::size_t size);
  /// Nothing if more bytes are needed. After it has thrown, the connection is of no more use.
  std::optional<Message> next();

 private:
  /// A reply whose data are on their way.
  struct Arriving {
    ReadReply reply;
    u64 done = 0;
  };

  Region held() const { return {ByteSpan(buffer_).subspan(begin_, end_ - begin_), peer_}; }
  // These return nothing, or false, if more bytes are needed.
  std::optional<Message> take_greeting();
  bool take_announcement();
  std::optional<Message> take_frame(bool is_long);
  bool begin_reply(const Description& description, u64 head_size, u64 record_size);
  std::optional<Message> take_data();

  std::string peer_;
  u64 greeting_size_;  ///< 0 once it has come.
  Target target_;
  u64 longest_frame_ = 64 * kKiB;
  std::map<FormatId, Description> formats_;
  Bytes buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::optional<Arriving> arriving_;
  bool is_room_in_target_ = false;
  u64 padding_ = 0;  ///< Of the last reply, and still to be skipped.
};

}  // namespace bp5::sst
