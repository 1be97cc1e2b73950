// What a dataset holds and where, whatever its format.
#pragma once

#include <memory>
#include <optional>

#include "bp5/catalog/fingerprint.hpp"
#include "bp5/format/checksums.hpp"
#include "bp5/format/legacy_frame.hpp"
#include "bp5/format/legacy_index.hpp"
#include "bp5/format/marker.hpp"
#include "bp5/format/variable.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// Where a block's bytes lie.
struct Place {
  u64 subfile = 0;
  u64 position = 0;  ///< Or `kNoLocation`.
  u64 size = 0;
  Checksumming checksumming;
  bool framed = false;
  u32 writer = 0;  ///< Its rank. BP3 and BP4 know only the subfile, which stands in for it.

  u64 end() const { return position + size + checksumming.size_after(size); }
};

/// What else it takes to read a block of BP3 or BP4.
struct LegacyBlock {
  u64 head_position = 0;
  std::shared_ptr<const OperatorRecord> operation;  ///< If it is framed.
};

/// One variable in one step, in row-major terms. The extents of its shape and of each block have
/// passed `checked_bytes`, but a block may leave the shape.
struct StoredArray {
  Variable variable;
  u64 step = 0;
  Fingerprint fingerprint;  ///< Of that step, or of a later one.
  Marker marker = Marker::none;
  std::vector<Member> members;  ///< Of a structure.
  std::size_t ndim = 0;
  Extents shape;  ///< Empty for a scalar and for a local array.

  // Scalars and local values lie in the metadata: one or the other of these holds them.
  Bytes numbers;
  std::vector<std::string> strings;

  // The blocks of an array.
  std::vector<Place> places;
  Extents starts;  ///< `ndim` per block; zeros in a local array.
  Extents counts;
  Bytes minmax;  ///< Two elements per block, or nothing if some are unknown.
  std::vector<LegacyBlock> legacy_blocks;  ///< Empty in BP5.
  BlockHead block_head;                    ///< What each of those must find at its `head_position`.

  /// Whether NaN bounds mean a block of nothing but NaN. ADIOS2 gives them to others too.
  bool only_nan_is_marked = false;
  bool may_be_lossy = false;      ///< The bounds are those of the values before compression.
  bool writers_disagree = false;  ///< On the shape. That of the first one counts.

  ExtentSpan start_of(std::size_t block) const { return {starts.data() + block * ndim, ndim}; }
  ExtentSpan count_of(std::size_t block) const { return {counts.data() + block * ndim, ndim}; }

  /// The minimum and maximum of blocks `[first, last)`, ignoring NaN. Empty if they are unknown.
  Bytes bounds(std::size_t first, std::size_t last) const;
  /// Lays the blocks behind each other along the shape's `kJoinedAxis`, whose length it sets.
  /// Returns false if there is no such axis. The shape has yet to pass `checked_bytes`.
  bool join_blocks();
  /// "variable 'E' of step 3", for messages.
  std::string title() const;
};

using Names = std::shared_ptr<const std::vector<std::string>>;

enum class WriterState : u8 {
  closed,
  alive,
  dead,
  unknown,  ///< The dataset is not closed, and no lock tells whether its writer lives.
};

/// Thread-safe. A damaged step throws when it is asked about, and spoils no other. Answers are
/// about the steps that were taken in, and never about those that a restart put in their place.
class Catalog {
 public:
  explicit Catalog(const StorageTraits& traits) : traits_(traits) {}
  virtual ~Catalog() = default;

  const StorageTraits& traits() const { return traits_; }
  virtual std::string_view format() const = 0;
  /// The minor version of the ADIOS2 that made the dataset.
  virtual int creator_minor() const = 0;
  virtual std::size_t step_count() = 0;
  /// A stream has released the steps before this one.
  virtual std::size_t first_step() { return 0; }

  /// Says that these steps will be asked about, in order. Returns for how many of them, from the
  /// first on, that has prepared it. No steps end the preparation.
  virtual std::size_t fetch_ahead(ExtentSpan steps) { return steps.size(); }
  /// Changes when files that are open may no longer show all that the steps refer to.
  virtual u64 revision() const { return 0; }

  // These require `step < step_count()`.
  /// Steps in a row with the same variables may share the result.
  virtual Names names(std::size_t step) = 0;
  virtual std::optional<StoredArray> find(std::size_t step, std::string_view name) = 0;
  /// As `find`, for a walk over steps that checks only once that they are of this run. If this sets
  /// `unchecked`, the result counts only after `require(unchecked)`.
  virtual std::optional<StoredArray> find_unchecked(std::size_t step, std::string_view name,
                                                    Fingerprint& /*unchecked*/) {
    return find(step, name);
  }
  /// The attributes that the step defines or changes, those with `kOwnPrefix` included.
  virtual std::vector<Attribute> attributes_set_in(std::size_t step) = 0;

  virtual std::unique_ptr<ReadFile> open_subfile(u64 number) = 0;

  /// Of the last step whose metadata were there when it was taken in. Reads nothing.
  virtual Fingerprint fingerprint() = 0;
  /// Throws `Fault::damaged` if it is gone. It must not end after `fingerprint()`.
  virtual void require(const Fingerprint& fingerprint) = 0;
  /// The same for one from an earlier opening, whose steps must be among those taken in.
  void require_earlier(const Fingerprint& earlier, std::string_view path);

  /// The attributes that were set after the last step.
  virtual std::vector<Attribute> closing_attributes() { return {}; }
  /// Whether the writer had closed the dataset when its steps were last taken in.
  virtual bool was_closed() = 0;
  /// Takes in the steps committed since. No more can follow if the writer is closed or dead.
  virtual WriterState refresh() = 0;
  /// What `open_catalog` can use on other ranks instead of reading the same files again.
  virtual Bytes snapshot() { return {}; }

 private:
  StorageTraits traits_;
};

/// Calls `visit` with each position in `steps`, while the catalog fetches them ahead.
template <class Visit>
void visit_steps(Catalog& catalog, ExtentSpan steps, const Visit& visit) {
  const auto release_fetched = [&] {
    if (steps.size() > 1) catalog.fetch_ahead({});
  };
  try {
    for (std::size_t at = 0; at < steps.size();) {
      for (const std::size_t end = at + catalog.fetch_ahead(steps.subspan(at)); at < end; ++at) {
        visit(at);
      }
    }
  } catch (const std::exception&) {
    release_fetched();
    throw;
  }
  release_fetched();
}

}  // namespace bp5
