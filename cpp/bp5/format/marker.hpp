// Types that BP5 lacks are stored as one that it has. An attribute in each step that holds such a
// variable says which was meant, so that a reader need not look at other steps.
#pragma once

#include <limits>

#include "bp5/format/attributes.hpp"

namespace bp5 {

/// Begins the names of the attributes that bp5 keeps for itself.
inline constexpr std::string_view kOwnPrefix = "__bp5__/";
inline constexpr std::string_view kVariableMarkerPrefix = "__bp5__/variable/";
inline constexpr std::string_view kLossyMarkerPrefix = "__bp5__/lossy/";

/// A long double has 16 bytes on x86-64 and on Linux for Arm, but not the same format.
inline constexpr Marker kOwnLongDouble =
    std::numeric_limits<long double>::digits == 64    ? Marker::x87
    : std::numeric_limits<long double>::digits == 113 ? Marker::binary128
                                                      : Marker::other_long_double;

/// The marker of a stored type whose attribute has this text. A long double without one is taken
/// for this machine's.
Marker marker_for(DType stored, std::string_view text);

constexpr bool is_foreign(Marker marker) {
  return marker >= Marker::x87 && marker != kOwnLongDouble;
}
/// Throws `Fault::other_machine` if it `is_foreign`.
void require_own_format(Marker marker, std::string_view title);

constexpr std::string_view name_of(DType stored, Marker marker) {
  if (marker == Marker::boolean) return "bool";
  return marker == Marker::half ? "float16" : name_of(stored);
}

Attribute variable_marker(const std::string& variable, Marker marker);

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
