#include "bp5/format/sst/contact.hpp"

#include <array>
#include <charconv>

namespace bp5::sst {
namespace {

constexpr u32 kPortKey = 0x8df2c994;
constexpr u32 kAddressKey = 0x98023901;
constexpr u32 kHostKey = 0x67fb5ba4;
constexpr u32 kProcessKey = 0xc490e7de;
constexpr u32 kTransportKey = 0x8edf88d5;
constexpr u32 kBp5Key = 0xe5357062;
constexpr std::string_view kMachineLine = "\n#bp5 on ";
constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string encode_base64(ByteSpan bytes) {
  std::string text;
  for (std::size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    const u32 next = bit / 8 + 1 < bytes.size() ? static_cast<u32>(bytes[bit / 8 + 1]) : 0;
    const u32 pair = static_cast<u32>(bytes[bit / 8]) << 8U | next;
    text += kBase64[pair >> (10 - bit % 8) & 63U];
  }
  text.resize(round_up(text.size(), 4), '=');
  return text;
}

Bytes decode_base64(std::string_view text, std::string_view origin) {
  Bytes bytes;
  u32 bits = 0;
  u32 count = 0;
  for (const char letter : text.substr(0, text.find('='))) {
    const std::size_t digit = kBase64.find(letter);
    if (digit == std::string_view::npos) fail(Fault::damaged, origin, ": a contact is no base64");
    bits = (bits & 0xffU) << 6U | static_cast<u32>(digit);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    put<u8>(bytes, static_cast<u8>(bits >> count));
  }
  return bytes;
}

/// The value of an entry that is no integer. Only texts are of interest.
std::string take_other(Cursor& cursor) {
  const auto kind = cursor.get<u32>("kind of a contact's entry");
  if (kind != 3 && kind != 4) {
    cursor.take(kind == 2 || kind == 8 ? 8 : 4, "contact's entry");
    return {};
  }
  const auto text = cursor.sized<u16>("contact's text").as<std::string>();
  cursor.take(std::min(cursor.remaining(), -cursor.offset() % 4), "padding");
  return text.substr(0, text.find('\0'));
}

}  // namespace

std::string encode_contact(const Contact& contact) {
  Bytes bytes;
  put<std::array<u8, 4>>(bytes, {0, 4, 0, 0});
  put<std::array<u32, 8>>(bytes, {kPortKey, contact.port, kAddressKey, contact.address, kProcessKey,
                                  contact.process, kBp5Key, 1});
  return encode_base64(bytes);
}

Contact decode_contact(std::string_view text, std::string_view origin) {
  const Bytes bytes = decode_base64(text, origin);
  const Region region(bytes, origin);
  Cursor cursor(region);
  const auto [order, integers, others, unused] = cursor.get<std::array<u8, 4>>("contact");
  if (order != 0) region.refuse("a big-endian peer");
  Contact contact;
  for (int left = integers; left > 0; --left) {
    const auto [key, value] = cursor.get<std::array<u32, 2>>("contact's entry");
    if (key == kPortKey) contact.port = static_cast<u16>(value);
    if (key == kAddressKey) contact.address = value;
    if (key == kProcessKey) contact.process = value;
    contact.is_bp5 |= key == kBp5Key;
  }
  for (int left = others; left > 0; --left) {
    const auto key = cursor.get<u32>("contact's entry");
    const std::string value = take_other(cursor);
    if (key == kHostKey) contact.host = value;
    if (key == kTransportKey && value != "sockets") region.refuse("ControlTransport=", value);
  }
  return contact;
}

std::string encode_contact_file(const ContactFile& file) {
  return concat(kContactFileStart, "0x", std::hex, file.handle, ":", file.contact, kMachineLine,
                file.machine, "\n");
}

ContactFile decode_contact_file(std::string_view text, std::string_view origin) {
  const std::string start = concat(kContactFileStart, "0x");
  ContactFile file;
  if (text.starts_with(start)) {
    text.remove_prefix(start.size());
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), file.handle, 16);
    text.remove_prefix(error == std::errc() ? end - text.data() : text.size());
  } else {
    text = {};
  }
  if (!text.starts_with(':')) fail(Fault::no_dataset, origin, " is no contact file of a stream");
  file.contact = text.substr(1, text.find_first_of("\r\n") - 1);
  if (const std::size_t at = text.find(kMachineLine); at != std::string_view::npos) {
    text.remove_prefix(at + kMachineLine.size());
    file.machine = text.substr(0, text.find('\n'));
  }
  return file;
}

}  // namespace bp5::sst
