#pragma once

#include <functional>
#include <map>

#include "bp5/base/box.hpp"
#include "bp5/storage/file_system.hpp"
#include "bp5/storage/plan.hpp"

namespace bp5 {

/// The metadata of many steps, read in a few requests side by side.
class FetchedSteps {
 public:
  /// Where a step's metadata lie. Nothing leaves the step out.
  using Locate = std::function<std::optional<ByteRange>(u64 step)>;
  /// Fills the ranges, or throws.
  using Read = std::function<void(std::span<const ReadRange>)>;

  /// As `Catalog::fetch_ahead`. After an exception from either function it holds no step. It
  /// passes damage over, which is then reported for the steps that it touches.
  std::size_t fetch(ExtentSpan steps, const StorageTraits& traits, const Locate& locate,
                    const Read& read);
  /// Empty if the step was not fetched. Valid until the next `fetch`.
  ByteSpan of(u64 step) const;

 private:
  struct Batch {
    Extents steps;
    std::vector<ByteRange> ranges;
    u64 most_bytes = 0;

    /// False if the step would take too much memory.
    bool add(u64 step, const ByteRange& range, u64 gap);
  };

  void load(const Batch& batch, StorageTraits traits, const Read& read);

  Scratch memory_;
  std::map<u64, ByteSpan> fetched_;
};

}  // namespace bp5
