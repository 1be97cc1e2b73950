#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace bp5 {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8,
              "bp5 supports 64-bit little-endian machines");

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Bytes = std::vector<std::byte>;
using ByteSpan = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

inline constexpr std::ptrdiff_t kCacheLine = 64;

constexpr u64 round_up(u64 value, u64 unit) { return (value + unit - 1) / unit * unit; }
constexpr u64 divide_up(u64 value, u64 unit) { return (value + unit - 1) / unit; }

inline ByteSpan bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

/// As `memcpy`, but without a call for one number, which is what metadata mostly consists of.
inline void copy_bytes(ByteSpan from, std::byte* to) {
  if (from.size() == sizeof(u64)) {
    store(to, load<u64>(from.data()));
  } else if (!from.empty()) {
    std::memcpy(to, from.data(), from.size());
  }
}

inline Bytes copy_of(ByteSpan bytes) { return {bytes.begin(), bytes.end()}; }

inline void append(Bytes& to, ByteSpan bytes) { to.insert(to.end(), bytes.begin(), bytes.end()); }

/// Appends a number; spell out `T`, which fixes the width.
template <class T>
void put(Bytes& to, std::type_identity_t<T> value) {
  to.resize(to.size() + sizeof value);
  store(&to[to.size() - sizeof value], value);
}

/// Appends a length and the bytes, for `Cursor::sized`.
inline void put_sized(Bytes& to, ByteSpan bytes) {
  put<u64>(to, bytes.size());
  append(to, bytes);
}

inline void pad_to(Bytes& bytes, std::size_t unit) { bytes.resize(round_up(bytes.size(), unit)); }

/// Reusable memory that is never cleared, so that only the pages in use become resident.
///
/// It starts on a cache line. `malloc` puts a large buffer 16 bytes into a page, and AMD's
/// processors take half as long again to copy there from the start of a file's page.
class Scratch {
 public:
  /// Valid until the next call, which may drop the contents.
  MutableBytes take(std::size_t size) {
    if (size > capacity_) {
      bytes_.reset();
      capacity_ = 0;
      // Aligned by hand, since glibc cannot reuse a freed aligned block for one of the same size.
      bytes_ = std::make_unique_for_overwrite<std::byte[]>(size + kCacheLine);
      capacity_ = size;
    }
    return {bytes_.get() + (-reinterpret_cast<std::uintptr_t>(bytes_.get()) % kCacheLine), size};
  }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t capacity_ = 0;
};

}  // namespace bp5
