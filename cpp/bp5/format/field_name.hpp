#pragma once

#include <charconv>
#include <string_view>

#include "bp5/base/dtype.hpp"
#include "bp5/base/region.hpp"

namespace bp5 {

/// Takes a field's name or type apart from the left. `origin` is where it was read.
class NameParser {
 public:
  NameParser(std::string_view text, const Region& origin)
      : whole_(text), rest_(text), origin_(origin) {}

  std::string_view rest() const { return rest_; }

  bool accept(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  void expect(std::string_view prefix) {
    if (!accept(prefix)) reject();
  }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) reject();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  u32 number() {
    u32 value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) reject();
    rest_.remove_prefix(end - rest_.begin());
    return value;
  }

  /// Parses `SIZE_CODE`.
  std::pair<u32, DType> element() {
    const u32 size = number();
    expect("_");
    const u32 code = number();
    if (!is_dtype_code(code) || size == 0) reject();
    const auto type = static_cast<DType>(code);
    if (size_of(type) != 0 && size_of(type) != size) reject();
    return {size, type};
  }

  [[noreturn]] void reject() const { origin_.reject(0, "malformed field '", whole_, "'"); }

 private:
  std::string_view whole_;
  std::string_view rest_;
  const Region& origin_;
};

}  // namespace bp5
