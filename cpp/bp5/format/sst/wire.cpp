#include "bp5/format/sst/wire.hpp"

namespace bp5::sst {
namespace {

constexpr u32 kGreeting = 0x434d4800;      // 0, "HMC"
constexpr u32 kAnnouncement = 0x5042494f;  // "OIBP"
// Their low byte is a checksum, which TCP makes needless. 0 stands for none.
constexpr u32 kFrame = 0x434d4400;      // "DMC"
constexpr u32 kLongFrame = 0x434d4200;  // "BMC"

constexpr u64 kAnnouncementHeadSize = 36;
constexpr u64 kLongestDescription = 8 * kKiB;
constexpr std::size_t kMostFormats = 32;
constexpr u64 kLongestReplyHead = 256;
constexpr std::size_t kLeastRoom = 16 * kKiB;

}  // namespace

Bytes encode_greeting(const Contact& own, bool is_caller) {
  constexpr u32 kSizeAndVersion = 0x01000014;
  constexpr u32 kIsAnswer = 0x80000000;
  Bytes out;
  if (is_caller) put<u32>(out, __builtin_bswap16(own.port));
  put<std::array<u32, 5>>(
      out, {kGreeting, kSizeAndVersion, UINT32_MAX, own.process | (is_caller ? 0 : kIsAnswer), 0});
  return out;
}

void encode_announcement(const Format& format, Bytes& out) {
  const auto size = static_cast<u32>(format.description.size());
  put<std::array<u32, 6>>(out, {kAnnouncement, 28 + size, 2, 0, sizeof(FormatId), size});
  append(out, format.id);
  append(out, format.description);
}

void encode_frame(ByteSpan record, u64 data_size, Bytes& out) {
  const u64 size = record.size() + data_size;
  if (size <= INT32_MAX) {
    put<std::array<u32, 2>>(out, {kFrame, static_cast<u32>(size)});
  } else {
    put<std::array<u32, 4>>(out,
                            {kLongFrame, static_cast<u32>(size >> 32U), static_cast<u32>(size), 0});
  }
  append(out, record);
}

MutableBytes Inbox::room() {
  std::byte* const target = arriving_ && begin_ == end_ ? target_(arriving_->reply) : nullptr;
  is_room_in_target_ = target != nullptr;
  if (arriving_ && is_room_in_target_) {
    return MutableBytes(target, arriving_->reply.size).subspan(arriving_->done);
  }
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  if (buffer_.size() < end_ + kLeastRoom) buffer_.resize(2 * end_ + kLeastRoom);
  return MutableBytes(buffer_).subspan(end_);
}

void Inbox::advance(std::size_t size) {
  if (arriving_ && is_room_in_target_) {
    arriving_->done += size;
  } else {
    end_ += size;
  }
}

std::optional<Message> Inbox::next() {
  if (greeting_size_ > 0) return take_greeting();
  if (arriving_) return take_data();
  const u64 skipped = std::min(padding_, held().size());
  padding_ -= skipped;
  begin_ += skipped;
  while (held().size() >= sizeof(u32)) {
    const auto start = held().get<u32>(0, "frame");
    const u32 kind = start & ~0xffU;
    if (kind == kFrame || kind == kLongFrame) return take_frame(kind == kLongFrame);
    if (start != kAnnouncement) held().reject(0, "this is no frame of SST");
    if (!take_announcement()) break;
  }
  return std::nullopt;
}

std::optional<Message> Inbox::take_greeting() {
  if (held().size() < greeting_size_) return std::nullopt;
  const auto [start, size] = held().get<std::array<u32, 2>>(greeting_size_ - 20, "greeting");
  if ((start & ~0xffU) != kGreeting || (size & 0xffffffU) != 20) {
    held().reject(0, "this is no greeting of SST");
  }
  begin_ += std::exchange(greeting_size_, 0);
  return Greeting();
}

bool Inbox::take_announcement() {
  if (held().size() < kAnnouncementHeadSize) return false;
  const auto head = held().get<std::array<u32, 6>>(0, "announcement");
  const u64 size = head[5];
  if (head[1] != 28 + size || head[2] != 2 || head[4] != sizeof(FormatId) ||
      size > kLongestDescription || formats_.size() == kMostFormats) {
    held().reject(0, "a format is malformed, too long, or one too many");
  }
  if (held().size() < kAnnouncementHeadSize + size) return false;
  formats_[held().get<FormatId>(sizeof head, "format ID")] =
      decode_description(held().part(kAnnouncementHeadSize, size, "format"));
  begin_ += kAnnouncementHeadSize + size;
  return true;
}

std::optional<Message> Inbox::take_frame(bool is_long) {
  const u64 head_size = is_long ? 16 : 8;
  if (held().size() < head_size + sizeof(FormatId)) return std::nullopt;
  u64 size = held().get<u32>(4, "frame");
  if (is_long) size = size << 32U | held().get<u32>(8, "frame");
  if (size > longest_frame_) held().reject(0, "a message of ", size, " bytes is too long");
  const auto format = formats_.find(held().get<FormatId>(head_size, "format ID"));
  if (format == formats_.end()) held().reject(0, "a message's format was not announced");
  if (format->second.structures[0].name == "EvpathReadReply") {
    return begin_reply(format->second, head_size, size) ? take_data() : std::nullopt;
  }
  if (held().size() < head_size + size) return std::nullopt;
  Message message = decode_message(format->second, held().part(head_size, size, "message"));
  begin_ += head_size + size;
  return message;
}

bool Inbox::begin_reply(const Description& description, u64 head_size, u64 record_size) {
  const u64 known = std::min(record_size, kLongestReplyHead);
  if (held().size() < head_size + known) return false;
  const Region head = held().part(head_size, known, "reply");
  const auto reply = std::get<ReadReply>(decode_message(description, head));
  const u64 data_start = reply.size == 0 ? known : description.body_offset() + reply.data_offset;
  if (reply.data_offset > known || data_start > known || reply.size > record_size - data_start) {
    head.reject(0, "the data of a reply lie outside it");
  }
  arriving_ = {reply};
  padding_ = record_size - data_start - reply.size;
  begin_ += head_size + data_start;
  return true;
}

std::optional<Message> Inbox::take_data() {
  auto& [reply, done] = arriving_.value();
  const u64 size = std::min(held().size(), reply.size - done);
  if (std::byte* const target = size > 0 ? target_(reply) : nullptr) {
    held().copy(0, {target + done, size}, "data");
  }
  begin_ += size;
  done += size;
  if (done < reply.size) return std::nullopt;
  return std::exchange(arriving_, std::nullopt).value().reply;
}

}  // namespace bp5::sst
