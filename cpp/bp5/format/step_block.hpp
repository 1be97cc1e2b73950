// A step's block in md.0: a table of sizes, the writers' records, and bp5's trailer.
#pragma once

#include <optional>

#include "bp5/format/index.hpp"

namespace bp5 {

inline constexpr u64 kTrailerSize = 32;
/// From here on, generations are drawn at random. The first release counted them up from 0.
inline constexpr u32 kLeastRandomGeneration = 1U << 16U;

/// Ends each step block that bp5 wrote. docs/format.md specifies it.
struct Trailer {
  u64 formats_size = 0;  ///< The length of mmd.0 when the step was committed.
  u32 generation = 0;    ///< Shared by the steps of one opening for writing.
  u32 tile_size = 0;
};

/// What lies outside a step block but is covered by its trailer. All borrowed.
struct StepContext {
  const IndexHeader& header;
  u64 number;
  const WriterMap& map;
  const StepRecord& record;
};

/// The bytes of a step block before its records.
inline u64 table_size(u64 writers) { return 8 + 16 * writers; }

u64 step_block_size(std::span<const Bytes> records, ByteSpan attributes);

/// `attributes` is one attribute record, or empty.
Bytes encode_step_block(const StepContext& context, std::span<const Bytes> records,
                        ByteSpan attributes, const Trailer& trailer);

/// The parts of a step block, whose bytes it borrows.
struct StepBlock {
  std::vector<Region> records;     ///< One for each writer. Call `verify_records` before use.
  std::vector<Region> attributes;  ///< Those that are not empty.
  std::optional<Trailer> trailer;  ///< Absent if ADIOS2 wrote the step.
  Region all_records;
  u32 records_checksum = 0;
  u64 identity = 0;  ///< As `identity_in_trailer`, but verified.

  void verify_records() const;
};

bool ends_in_trailer(const Region& bytes);
/// The generation in the high half, and the frame checksum in the low one. `bytes` end in a
/// trailer.
u64 identity_in_trailer(const Region& bytes);

/// Verifies everything but the variable records, which it does not read.
StepBlock decode_step_block(const StepContext& context, const Region& bytes);

}  // namespace bp5
