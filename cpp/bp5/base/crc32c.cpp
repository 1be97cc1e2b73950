#include "bp5/base/crc32c.hpp"

#include <array>

#include "bp5/base/processor.hpp"

namespace bp5 {
namespace {

/// Entry `[k][b]` is the effect of byte `b` followed by `k` more bytes.
constexpr auto kCrcTables = [] {
  std::array<std::array<u32, 256>, 8> tables{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 value = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) value = times_x(value);
      table[byte] = value;
    }
  }
  return tables;
}();

}  // namespace

u32 crc32c_portable(ByteSpan bytes, u32 so_far) {
  u32 crc = ~so_far;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const u64 word = load<u64>(bytes.data()) ^ crc;
    crc = 0;
    for (std::size_t i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 0xffU];
  }
  for (const std::byte byte : bytes) {
    crc = (crc >> 8U) ^ kCrcTables[0][(crc ^ static_cast<u32>(byte)) & 0xffU];
  }
  return ~crc;
}

u32 crc32c(ByteSpan bytes, u32 so_far) {
  if (has_crc_instruction()) return crc32c_by_instruction(bytes, so_far);
  return crc32c_portable(bytes, so_far);
}

}  // namespace bp5
