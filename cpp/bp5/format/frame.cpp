#include "bp5/format/frame.hpp"

#include <map>

#include "bp5/format/codec_table.hpp"

namespace bp5 {
namespace {

constexpr u8 kFrameVersion = 1;

Bytes begin_frame(u8 id) {
  Bytes out;
  put<u8>(out, id);
  put<u8>(out, kFrameVersion);
  put<u16>(out, 0);
  return out;
}

std::string name_of_missing(int id) {
  const std::map<int, std::string_view> names{
      {2, "LibPressio"}, {3, "MGARD"},          {5, "Sirius"}, {6, "SZ"},     {8, "MGARD+"},
      {9, "BigWhoop"},   {10, "MGARD complex"}, {41, "MDR"},   {42, "ProDM"}, {45, "CAESAR"},
      {51, "callback"},  {52, "callback"},      {53, "plugin"}};
  const auto found = names.find(id);
  return found == names.end() ? concat("number ", id) : std::string(found->second);
}

}  // namespace

void Frame::add(const Region& frame, const Region& bytes, u64 size) {
  if (size == 0) return;
  chunks.push_back({codec, bytes.position() - frame.position(), bytes.size(), plain_size(), size});
}

void Frame::add_plain(const Region& frame, const Region& bytes) {
  codec = nullptr;
  add(frame, bytes, bytes.size());
}

void Frame::require_plain_size(const Region& frame, u64 size) const {
  if (plain_size() != size) {
    frame.reject(0, "a frame holds ", plain_size(), " bytes, but its block has ", size);
  }
}

Frame decode_frame(const Region& bytes, const FrameContext& context) {
  Cursor cursor(bytes);
  const auto head = cursor.get<std::array<u8, 4>>("frame");
  Frame frame{find_codec(head[0])};
  if (frame.codec == nullptr && head[0] != kNullOperator) {
    bytes.refuse("the operator ", name_of_missing(head[0]));
  }
  if (head[1] != kFrameVersion) bytes.refuse("operator frame version ", int{head[1]});
  if (frame.codec == nullptr) {
    frame.add_plain(bytes, cursor.sized("plain bytes"));
  } else {
    frame.codec->decode(bytes, cursor, context, frame);
  }
  frame.require_plain_size(bytes, context.plain_size);
  return frame;
}

Bytes encode_head(const Codec& codec, const FrameHead& head) {
  Bytes out = begin_frame(codec.id);
  codec.encode_head(head, out);
  return out;
}

Bytes encode_null_head(u64 plain_size) {
  Bytes out = begin_frame(kNullOperator);
  put<u64>(out, plain_size);
  return out;
}

}  // namespace bp5
