#include "bp5/format/marker.hpp"

#include <map>

#include "bp5/base/error.hpp"

namespace bp5 {
namespace {

constexpr std::string_view kAttributeMarkerPrefix = "__bp5__/attribute/";

std::string_view text_for(Marker marker) {
  constexpr std::array<std::string_view, 6> kTexts{"",    "bool",      "float16",
                                                   "x87", "binary128", "other"};
  return kTexts.at(static_cast<std::size_t>(marker));
}

Attribute marker_named(std::string_view prefix, const std::string& name, Marker marker) {
  return {.name = std::string(prefix) + name,
          .dtype = DType::string,
          .strings = {std::string(text_for(marker))}};
}

}  // namespace

Marker marker_for(DType stored, std::string_view text) {
  if (stored == DType::long_double) {
    if (text.empty()) return kOwnLongDouble;
    if (text == text_for(Marker::x87)) return Marker::x87;
    return text == text_for(Marker::binary128) ? Marker::binary128 : Marker::other_long_double;
  }
  if (text.empty()) return Marker::none;
  if (stored == DType::uint8) return Marker::boolean;
  return stored == DType::float32 ? Marker::half : Marker::none;
}

void require_own_format(Marker marker, std::string_view title) {
  if (!is_foreign(marker)) return;
  fail(Fault::other_machine, title, " is a long double in the format ", text_for(marker),
       ", but this machine's is ", text_for(kOwnLongDouble),
       ": turn it into float64 on a machine of the writer's kind");
}

Attribute variable_marker(const std::string& variable, Marker marker) {
  return marker_named(kVariableMarkerPrefix, variable, marker);
}

Bytes encode_marked_attributes(std::vector<Attribute> attributes) {
  if (attributes.empty()) return {};
  for (std::size_t i = attributes.size(); i-- > 0;) {
    if (const Attribute& one = attributes[i]; one.marker != Marker::none) {
      attributes.push_back(marker_named(kAttributeMarkerPrefix, one.name, one.marker));
    }
  }
  return encode_attributes(attributes);
}

std::vector<Attribute> decode_marked_attributes(const Description& description,
                                                const Region& record) {
  std::vector<Attribute> attributes = decode_attributes(description, record);
  std::map<std::string, std::string> marked;
  std::erase_if(attributes, [&](const Attribute& attribute) {
    if (!attribute.name.starts_with(kAttributeMarkerPrefix)) return false;
    if (!attribute.strings.empty()) {
      marked[attribute.name.substr(kAttributeMarkerPrefix.size())] = attribute.strings[0];
    }
    return true;
  });
  for (Attribute& attribute : attributes) {
    if (const auto found = marked.find(attribute.name); found != marked.end()) {
      attribute.marker = marker_for(attribute.dtype, found->second);
    }
  }
  return attributes;
}

}  // namespace bp5
