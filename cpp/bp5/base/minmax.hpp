#pragma once

#include <array>

#include "bp5/base/bytes.hpp"
#include "bp5/base/dtype.hpp"

namespace bp5 {

/// The least and greatest of some values of an ordered type, ignoring NaN.
class MinMax {
 public:
  /// Starts with no values: the minimum lies above the maximum.
  explicit MinMax(DType type);

  /// Takes in densely packed values, which need no alignment.
  void update(ByteSpan values);

  bool has_values() const;

  /// The minimum, then the maximum.
  ByteSpan bounds() const { return {bounds_.data(), 2 * size_of(type_)}; }

  /// Makes both bounds NaN if the type has one and there was no other value. ADIOS2 takes the
  /// bounds of an empty block for values, but passes over NaN.
  void mark_if_only_nan();

 private:
  DType type_;
  std::array<std::byte, 32> bounds_{};
};

enum class BoundsState : u8 { valid, reversed, one_nan, both_nan };

/// Classifies a stored minimum and maximum.
BoundsState classify_bounds(DType type, ByteSpan bounds);

}  // namespace bp5
