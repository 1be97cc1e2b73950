#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace bp5 {

/// Element types, numbered as in BP5.
enum class DType : std::uint8_t {
  int8 = 1,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  long_double,
  complex64,
  complex128,
  string,
  character,
  structure,
};

constexpr bool is_dtype_code(std::uint64_t code) { return code >= 1 && code <= 16; }

/// Bytes per stored element; 0 for strings and structures.
constexpr std::size_t size_of(DType type) {
  constexpr std::array<std::uint8_t, 17> sizes{0, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 16, 8, 16, 0, 1, 0};
  return sizes[static_cast<std::size_t>(type)];
}

constexpr std::string_view name_of(DType type) {
  constexpr std::array<std::string_view, 17> names{
      "",          "int8",       "int16",  "int32",   "int64",   "uint8",
      "uint16",    "uint32",     "uint64", "float32", "float64", "longdouble",
      "complex64", "complex128", "str",    "char",    "struct"};
  return names[static_cast<std::size_t>(type)];
}

constexpr bool is_complex(DType type) {
  return type == DType::complex64 || type == DType::complex128;
}

/// The type of a complex number's two parts. Any other type stays as it is.
constexpr DType real_type_of(DType type) {
  if (type == DType::complex64) return DType::float32;
  return type == DType::complex128 ? DType::float64 : type;
}

/// Whether minimum and maximum have a meaning.
constexpr bool is_ordered(DType type) {
  return type < DType::long_double || (type == DType::long_double && sizeof(long double) == 16);
}

/// Calls `visit` with a zero of the C++ type. Requires `is_ordered(type)`.
template <class Visitor>
decltype(auto) with_ordered_type(DType type, Visitor&& visit) {
  switch (type) {
    case DType::int8:
      return visit(std::int8_t{});
    case DType::int16:
      return visit(std::int16_t{});
    case DType::int32:
      return visit(std::int32_t{});
    case DType::int64:
      return visit(std::int64_t{});
    case DType::uint8:
      return visit(std::uint8_t{});
    case DType::uint16:
      return visit(std::uint16_t{});
    case DType::uint32:
      return visit(std::uint32_t{});
    case DType::uint64:
      return visit(std::uint64_t{});
    case DType::float32:
      return visit(0.0F);
    case DType::float64:
      return visit(0.0);
    default:
      return visit(0.0L);
  }
}

}  // namespace bp5
