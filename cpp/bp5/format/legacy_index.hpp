// BP3 and BP4: where their three indices lie, and the records in them. The two share this grammar.
#pragma once

#include "bp5/base/region.hpp"

namespace bp5 {

inline constexpr u64 kBp4HeaderSize = 64;
inline constexpr u64 kBp4RowSize = 64;
inline constexpr u64 kBp3FooterSize = 56;

struct Dialect {
  int version = 4;  ///< Of the format.
  bool is_adios1 = false;
  int creator_minor = 0;
};

/// Where the indices of process groups, variables and attributes begin, and where the last ends.
struct IndexOffsets {
  u64 groups = 0;
  u64 variables = 0;
  u64 attributes = 0;
  u64 end = 0;

  bool ascend() const {
    return groups <= variables && variables <= attributes && attributes <= end;
  }
};

struct Bp4Header {
  Dialect dialect;
  bool active = true;
};

/// A row of md.idx, for what was written since the row before.
struct Bp4Row {
  u64 step = 0;
  IndexOffsets offsets;  ///< In md.0.
};

struct Bp3Footer {
  Dialect dialect;
  IndexOffsets offsets;
  bool has_subfiles = false;  ///< If not, the payloads lie in front of the indices.
};

/// What one rank wrote in one step, or between two flushes.
struct ProcessGroup {
  bool column_major = false;
  u32 time_index = 0;  ///< The step plus one.
};

/// A variable or an attribute in an index.
struct IndexEntry {
  std::string name;
  std::string short_name;  ///< Without the path that ADIOS 1 keeps apart.
  u8 type_code = 0;
  Region sets;  ///< One for each block; see legacy_set.hpp.
};

bool is_bp4_header(const Region& header);
bool is_bp3_footer(const Region& footer);

Bp4Header decode_bp4_header(const Region& header);
Bp4Row decode_bp4_row(const Region& row);
Bp3Footer decode_bp3_footer(const Region& footer);

// Some writers store wrong counts and lengths in an index's head, so these two ignore them.
std::vector<ProcessGroup> decode_process_groups(const Region& index);
std::vector<IndexEntry> decode_index_entries(const Region& index, const Dialect& dialect);

/// What the head of a block in a data file holds, with `kBlockHeadGap` other bytes in between.
struct BlockHead {
  std::string tag;
  std::string name;  ///< With its length in front.
};
inline constexpr u64 kBlockHeadGap = 12;

BlockHead block_head_of(const IndexEntry& entry, const Dialect& dialect);

}  // namespace bp5
