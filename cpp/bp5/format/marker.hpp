// Types that BP5 lacks are stored as one that it has. An attribute in each step that holds such a
// variable says which was meant, so that a reader need not look at other steps.
#pragma once

#include "bp5/format/attributes.hpp"

namespace bp5 {

/// Begins the names of the attributes that bp5 keeps for itself.
inline constexpr std::string_view kOwnPrefix = "__bp5__/";
inline constexpr std::string_view kVariableMarkerPrefix = "__bp5__/variable/";
inline constexpr std::string_view kLossyMarkerPrefix = "__bp5__/lossy/";

/// The marker that a stored type can bear.
constexpr Marker marker_for(DType stored) {
  if (stored == DType::uint8) return Marker::boolean;
  return stored == DType::float32 ? Marker::half : Marker::none;
}

constexpr std::string_view name_of(DType stored, Marker marker) {
  if (marker == Marker::none) return name_of(stored);
  return marker == Marker::boolean ? "bool" : "float16";
}

Attribute variable_marker(const std::string& variable, DType stored, Marker marker);

/// Says that a step's values of the variable may lie outside their blocks' bounds.
inline Attribute lossy_marker(const std::string& variable, std::string_view codec) {
  return {.name = std::string(kLossyMarkerPrefix) + variable,
          .dtype = DType::string,
          .strings = {std::string(codec)}};
}

/// As `encode_attributes` and `decode_attributes`, with the attributes' own markers.
Bytes encode_marked_attributes(std::vector<Attribute> attributes);
std::vector<Attribute> decode_marked_attributes(const Description& description,
                                                const Region& record);

}  // namespace bp5
