// How a reader tells the steps that it knows from others that a restart puts in their place.
#pragma once

#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// Stands for a step's metadata, and since steps are cut only from the end, for all earlier steps.
/// A writer cuts metadata before it overwrites data, so a fingerprint that is still there after a
/// read proves that the read was of those steps. docs/format.md specifies it.
struct Fingerprint {
  u64 position = 0;
  u64 size = 0;  ///< 0 if it stands for no step, and then it is in every file.
  u64 value = 0;

  /// Of a trailer, or of the first bytes of other metadata. The range must lie in `file`.
  static Fingerprint take(const ReadFile& file, u64 position, u64 size);
  /// Takes one small read.
  bool is_in(const ReadFile& file) const;
  u64 end() const { return position + size; }

  bool operator==(const Fingerprint&) const = default;
};

/// Throws `Fault::damaged`, for a fingerprint that is gone from the dataset at `path`.
[[noreturn]] void fail_rewritten(std::string_view path);

}  // namespace bp5
