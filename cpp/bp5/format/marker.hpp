// Types that BP5 lacks are stored as one that it has. An attribute in each step that holds such a
// variable says which was meant, so that a reader need not look at other steps.
#pragma once

#include "bp5/format/attributes.hpp"

namespace bp5 {

enum class Marker : u8 {
  none,
  boolean,  ///< Stored as uint8.
  half,     ///< float16, stored as float32.
};

/// Begins the names of the attributes that bp5 keeps for itself.
inline constexpr std::string_view kOwnPrefix = "__bp5__/";
inline constexpr std::string_view kVariableMarkerPrefix = "__bp5__/variable/";

/// The marker that a stored type can bear.
constexpr Marker marker_for(DType stored) {
  if (stored == DType::uint8) return Marker::boolean;
  return stored == DType::float32 ? Marker::half : Marker::none;
}

constexpr std::string_view name_of(DType stored, Marker marker) {
  if (marker == Marker::none) return name_of(stored);
  return marker == Marker::boolean ? "bool" : "float16";
}

inline Attribute marker_attribute(const std::string& variable, DType stored, Marker marker) {
  return {.name = std::string(kVariableMarkerPrefix) + variable,
          .dtype = DType::string,
          .strings = {std::string(name_of(stored, marker))}};
}

}  // namespace bp5
