#include "bp5/format/marker.hpp"

#include <set>

namespace bp5 {
namespace {

constexpr std::string_view kAttributeMarkerPrefix = "__bp5__/attribute/";

Attribute marker_named(std::string_view prefix, const std::string& name, DType stored,
                       Marker marker) {
  return {.name = std::string(prefix) + name,
          .dtype = DType::string,
          .strings = {std::string(name_of(stored, marker))}};
}

}  // namespace

Attribute variable_marker(const std::string& variable, DType stored, Marker marker) {
  return marker_named(kVariableMarkerPrefix, variable, stored, marker);
}

Bytes encode_marked_attributes(std::vector<Attribute> attributes) {
  if (attributes.empty()) return {};
  for (std::size_t i = attributes.size(); i-- > 0;) {
    if (const Attribute& one = attributes[i]; one.marker != Marker::none) {
      attributes.push_back(marker_named(kAttributeMarkerPrefix, one.name, one.dtype, one.marker));
    }
  }
  return encode_attributes(attributes);
}

std::vector<Attribute> decode_marked_attributes(const Description& description,
                                                const Region& record) {
  std::vector<Attribute> attributes = decode_attributes(description, record);
  std::set<std::string> marked;
  std::erase_if(attributes, [&](const Attribute& attribute) {
    if (!attribute.name.starts_with(kAttributeMarkerPrefix)) return false;
    marked.insert(attribute.name.substr(kAttributeMarkerPrefix.size()));
    return true;
  });
  for (Attribute& attribute : attributes) {
    if (marked.contains(attribute.name)) attribute.marker = marker_for(attribute.dtype);
  }
  return attributes;
}

}  // namespace bp5
