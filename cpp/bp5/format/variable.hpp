#pragma once

#include <string>

#include "bp5/base/box.hpp"
#include "bp5/base/dtype.hpp"
#include "bp5/format/description.hpp"

namespace bp5 {

enum class Kind : u8 { scalar, local_value, global, joined, local };

constexpr bool is_value(Kind kind) { return kind == Kind::scalar || kind == Kind::local_value; }

constexpr std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, 5> names{"scalar", "local values", "global", "joined",
                                                  "local"};
  return names[static_cast<std::size_t>(kind)];
}

/// In a shape, marks the axis along which the blocks of a joined array follow each other.
inline constexpr u64 kJoinedAxis = ~u64{0} - 1;
/// The location of a block whose data were not stored.
inline constexpr u64 kNoLocation = ~u64{0};

/// What is fixed about a variable. ADIOS2 needs it to be the same in every writer and step.
struct Variable {
  std::string name;
  Kind kind = Kind::scalar;
  DType dtype = DType::float64;
  bool framed = false;  ///< Its blocks are operator frames.
  bool has_minmax = false;
  u32 item_size = 0;
  FormatId struct_format{};  ///< Describes the members if `dtype` is a structure.
  bool operator==(const Variable&) const = default;
};

/// What one writer stored of a variable in one step. Blocks are in columns, as in the file.
struct Entry {
  std::string value;  ///< Of a scalar or local value: its bytes or its text.
  std::size_t ndim = 0;
  Extents shape;   ///< Empty for a local array.
  Extents counts;  ///< `ndim` per block.
  Extents starts;  ///< `ndim` per block of a global array.
  Extents locations;
  Extents frame_sizes;  ///< Only if framed.
  Bytes minmax;

  /// Keeps the shape, and the memory for the next step.
  void clear_blocks() {
    counts.clear();
    starts.clear();
    locations.clear();
    frame_sizes.clear();
    minmax.clear();
  }
};

/// A member of a struct variable.
struct Member {
  std::string name;
  DType dtype = DType::float64;
  u32 offset = 0;
  u64 length = 0;  ///< 0 for a single value.
};

}  // namespace bp5
