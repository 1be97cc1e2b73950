// BP3 and BP4: a set of characteristics, which describes one block, value or attribute.
#pragma once

#include "bp5/format/attributes.hpp"
#include "bp5/format/legacy_frame.hpp"
#include "bp5/format/legacy_index.hpp"

namespace bp5 {

/// As the one extent of a shape, marks a local value.
inline constexpr u64 kLocalValueShape = ~u64{0} - 2;

/// Dimensions are in the writer's order.
struct BlockSet {
  u32 time_index = 0;
  u32 subfile = 0;
  std::optional<u64> head_position;
  std::optional<u64> payload_position;
  Extents count;
  Extents shape;
  Extents start;
  bool has_value = false;
  Bytes numbers;
  std::vector<std::string> strings;
  Bytes min;
  Bytes max;
  std::optional<OperatorRecord> operation;
};

enum class EntryRole : u8 { variable, attribute };

DType dtype_of_entry(const IndexEntry& entry);

/// Takes the characteristics of the next set from an entry's `sets`.
Region next_set(Cursor& sets);
BlockSet decode_set(const Region& set, const IndexEntry& entry, EntryRole role,
                    const Dialect& dialect);
/// Decodes no more than it must. Nothing if the set has no time index that can be reached.
std::optional<u32> time_index_of(const Region& set, const IndexEntry& entry, EntryRole role,
                                 const Dialect& dialect);

/// The attribute as its first set has it.
Attribute decode_legacy_attribute(const IndexEntry& entry, const Dialect& dialect);

}  // namespace bp5
