// md.idx: a header, then the records that locate each step.
#pragma once

#include <optional>
#include <vector>

#include "bp5/base/box.hpp"
#include "bp5/base/region.hpp"

namespace bp5 {

inline constexpr u64 kIndexHeaderSize = 64;

struct IndexHeader {
  bool active = false;
  bool column_major = false;
  bool flattened = false;
  /// The minor version of the ADIOS2 that made the dataset.
  int creator_minor = 12;
  /// While a bp5 writer holds the lock on md.idx, a hash of its host's name; otherwise 0.
  u64 lock_host = 0;
};

// The two fields that change after the header is written.
inline constexpr u64 kActiveOffset = 39;
inline constexpr u64 kLockHostOffset = 48;

Bytes encode_index_header(const IndexHeader& header);
IndexHeader decode_index_header(const Region& bytes);

/// As a map's aggregator count, marks a step that only carries attributes set after the last one.
inline constexpr u64 kClosingMark = 0x7fffffff;

struct WriterMap {
  /// Otherwise 0 in bp5's maps, which makes an appending ADIOS2 write a map of its own.
  u64 aggregators = 0;
  u64 subfile_count = 0;
  std::vector<u64> subfiles;  ///< Of each writer.
  bool operator==(const WriterMap&) const = default;
};

struct StepRecord {
  u64 position = 0;  ///< Of the step block in md.0.
  u64 size = 0;
  u64 flushes = 0;
  /// For each writer, `flushes` pairs of position and size in its subfile, then a last position.
  std::vector<u64> pieces;

  ExtentSpan pieces_of(std::size_t writer) const {
    return ExtentSpan(pieces).subspan(writer * (2 * flushes + 1), 2 * flushes + 1);
  }
  /// Where `location` of a writer's stream lies in its subfile, unless that is out of range.
  std::optional<u64> locate(std::size_t writer, u64 location) const;
};

void encode_map(const WriterMap& map, Bytes& out);
void encode_step_record(const StepRecord& record, Bytes& out);

/// The records read so far.
class Index {
 public:
  struct Step {
    StepRecord record;
    std::size_t map = 0;
    u64 end = 0;  ///< The length of md.idx up to and including this step.
  };

  const std::vector<Step>& steps() const { return steps_; }
  const WriterMap& map_of(std::size_t step) const { return maps_[steps_[step].map]; }
  /// The length of an md.idx with only the first `count` steps.
  u64 length_with(std::size_t count) const {
    return count == 0 ? kIndexHeaderSize : steps_[count - 1].end;
  }

  /// Adds the complete steps in `bytes`, which continue after the last known one. A record that is
  /// still being written is left for later; a wrong one throws, and those before it are kept.
  void extend(const Region& bytes);
  void truncate(std::size_t count);

 private:
  std::vector<WriterMap> maps_;
  std::vector<Step> steps_;
};

}  // namespace bp5
