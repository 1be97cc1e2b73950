#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "bp5/base/bytes.hpp"
#include "bp5/base/error.hpp"

namespace bp5 {

/// Bytes that are fetched only when a `Region` asks for them.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual void fetch(u64 position, MutableBytes out) const = 0;
};

/// Checked access to a range of untrusted bytes. It borrows the bytes and the file's name.
/// Leaving the range throws `Fault::damaged`, naming the file, the position and `field`.
class Region {
 public:
  Region() = default;
  /// `position` is where the bytes lie in `file`.
  Region(ByteSpan bytes, std::string_view file, u64 position = 0)
      : data_(bytes.data()), file_(file), position_(position), size_(bytes.size()) {}
  Region(const ByteSource& source, std::string_view file, u64 position, u64 size)
      : source_(&source), file_(file), position_(position), size_(size) {}

  u64 size() const { return size_; }
  u64 position() const { return position_; }
  std::string_view file() const { return file_; }

  Region part(u64 offset, u64 size, std::string_view field) const {
    require(offset, size, field);
    Region result = *this;
    if (source_ == nullptr) result.data_ += offset;
    result.position_ += offset;
    result.size_ = size;
    return result;
  }

  Region from(u64 offset, std::string_view field) const {
    return part(offset, size_ - std::min(offset, size_), field);
  }

  /// `count` items of `item_size` bytes. A false count fails here, before any allocation.
  Region items(u64 offset, u64 count, u64 item_size, std::string_view field) const {
    u64 size = 0;
    if (__builtin_mul_overflow(count, item_size, &size)) reject(offset, field, " is too long");
    return part(offset, size, field);
  }

  void copy(u64 offset, MutableBytes out, std::string_view field) const {
    require(offset, out.size(), field);
    if (out.empty()) return;
    if (source_ != nullptr) {
      source_->fetch(position_ + offset, out);
    } else {
      copy_bytes({data_ + offset, out.size()}, out.data());
    }
  }

  template <class T>
  T get(u64 offset, std::string_view field) const {
    T value{};
    copy(offset, std::as_writable_bytes(std::span(&value, 1)), field);
    return value;
  }

  /// Appends the whole region to a vector or string.
  template <class Container>
  void append_to(Container& out) const {
    using Item = typename Container::value_type;
    if (size_ == sizeof(Item)) return out.push_back(get<Item>(0, "bytes"));
    const std::size_t before = out.size();
    out.resize(before + size_ / sizeof(Item));
    copy(0, std::as_writable_bytes(std::span(out).subspan(before)), "bytes");
  }

  template <class Container>
  Container as() const {
    Container result;
    append_to(result);
    return result;
  }

  /// The NUL-terminated string at `offset`.
  std::string text(u64 offset, std::string_view field) const {
    std::string result;
    for (u64 at = offset; at < size_;) {
      const std::size_t before = result.size();
      const u64 chunk = std::min<u64>(size_ - at, before + 15);
      part(at, chunk, field).append_to(result);
      if (const std::size_t end = result.find('\0', before); end != std::string::npos) {
        result.resize(end);
        return result;
      }
      at += chunk;
    }
    reject(offset, field, " has no end");
  }

  template <class... Parts>
  [[noreturn]] void reject(u64 offset, const Parts&... cause) const {
    fail(Fault::damaged, file_, ", byte ", position_ + std::min(offset, size_), ": ", cause...);
  }

  template <Fault Cause = Fault::unsupported, class... Parts>
  [[noreturn]] void refuse(const Parts&... feature) const {
    fail(Cause, file_, ", byte ", position_, ": ", feature..., " is not supported");
  }

 private:
  void require(u64 offset, u64 size, std::string_view field) const {
    if (offset > size_ || size > size_ - offset) [[unlikely]] {
      reject(offset, field, " needs ", size, " bytes at offset ", offset, " of only ", size_);
    }
  }

  const std::byte* data_ = nullptr;
  const ByteSource* source_ = nullptr;
  std::string_view file_;
  u64 position_ = 0;
  u64 size_ = 0;
};

/// Borrows bytes that came from another rank, and so have no file to be named by.
inline Region message_region(ByteSpan bytes) { return {bytes, "a message between ranks"}; }

/// Reads a region from front to back.
class Cursor {
 public:
  explicit Cursor(const Region& region) : region_(region) {}

  u64 offset() const { return offset_; }
  u64 remaining() const { return region_.size() - offset_; }
  bool done() const { return remaining() == 0; }

  template <class T>
  T get(std::string_view field) {
    return take(sizeof(T), field).get<T>(0, field);
  }

  Region take(u64 size, std::string_view field) { return items(size, 1, field); }

  Region items(u64 count, u64 item_size, std::string_view field) {
    const Region result = region_.items(offset_, count, item_size, field);
    offset_ += result.size();
    return result;
  }

  /// A length of type `Length` and that many bytes.
  template <class Length = u64>
  Region sized(std::string_view field) {
    return take(get<Length>(field), field);
  }

  template <class... Parts>
  [[noreturn]] void reject(const Parts&... cause) const {
    region_.reject(offset_, cause...);
  }

 private:
  Region region_;
  u64 offset_ = 0;
};

}  // namespace bp5
