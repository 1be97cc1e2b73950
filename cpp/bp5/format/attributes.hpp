#pragma once

#include <string>
#include <vector>

#include "bp5/format/description.hpp"

namespace bp5 {

/// Stands for a type that BP5 lacks, or leaves open; see marker.hpp.
enum class Marker : u8 {
  none,
  boolean,  ///< Stored as uint8.
  half,     ///< float16, stored as float32.
  // The formats of a long double.
  x87,
  binary128,
  other_long_double,
};

struct Attribute {
  std::string name;
  DType dtype = DType::float64;
  bool is_array = false;
  Bytes numbers;
  std::vector<std::string> strings;
  Marker marker = Marker::none;
  bool operator==(const Attribute&) const = default;
};

/// The format of every record that `encode_attributes` makes.
const Description& attribute_description();
const Format& attribute_format();

Bytes encode_attributes(std::span<const Attribute> attributes);
/// Takes both of ADIOS2's encodings.
std::vector<Attribute> decode_attributes(const Description& description, const Region& record);

}  // namespace bp5
