#pragma once

#include <map>

#include "bp5/storage/file_system.hpp"
#include "bp5/storage/plan.hpp"

namespace bp5 {

/// The metadata of many steps, read in a few requests side by side.
class FetchedSteps {
 public:
  /// Notes a step to fetch, unless that would take too much memory.
  bool add(u64 step, u64 position, u64 size, const StorageTraits& traits);
  /// Returns whether it has read anything. From a damaged file it keeps nothing, so that the damage
  /// is reported for the steps that it touches.
  bool fetch(const ReadFile& file, StorageTraits traits);
  /// Empty if the step was not fetched. Valid until `forget`.
  ByteSpan of(u64 step) const;
  void forget(bool frees_memory);

 private:
  std::vector<u64> steps_;
  std::vector<ByteRange> ranges_;
  u64 most_bytes_ = 0;
  Scratch memory_;
  std::map<u64, ByteSpan> fetched_;
};

}  // namespace bp5
