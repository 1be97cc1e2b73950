// The metadata of a step on its way to rank 0.
#pragma once

#include "bp5/write/input/variables.hpp"

namespace bp5 {

/// What some neighbouring ranks put into one subfile.
struct WriterRecord {
  u64 rank_count = 1;
  u64 subfile = 0;
  u64 end = 0;  ///< Of their data in the subfile, or 0.
  /// A local value is numbered by its writer, so its record cannot be merged with another.
  bool has_local_values = false;
  Bytes bytes;  ///< The encoded record. Its locations count from the start of the subfile.
};

struct StepMetadata {
  std::vector<Definition> definitions;  ///< Those that no committed step has.
  std::vector<Format> formats;          ///< Those that the receiver has not had from this sender.
  std::vector<Attribute> attributes;
  std::vector<WriterRecord> records;
};

Bytes encode_step_metadata(const StepMetadata& metadata);
StepMetadata decode_step_metadata(ByteSpan bytes);

}  // namespace bp5
