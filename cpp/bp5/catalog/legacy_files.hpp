// The files of a BP4 or BP3 dataset. The two differ only in where a step's index entries lie.
#pragma once

#include "bp5/catalog/catalog.hpp"
#include "bp5/format/legacy_set.hpp"
#include "bp5/storage/directory.hpp"
#include "bp5/storage/file_window.hpp"

namespace bp5 {

/// A step without contents takes no bytes, so a damaged step number could claim billions of them.
inline constexpr u64 kMaxEmptySteps = u64{1} << 20;

/// The variables or the attributes of one step. A name may come more than once.
struct StepEntries {
  std::vector<IndexEntry> entries;
  std::vector<std::unique_ptr<FileWindow>> windows;  ///< The entries borrow these, or the files.
};

/// For one thread at a time.
class LegacyFiles {
 public:
  virtual ~LegacyFiles() = default;

  virtual const Dialect& dialect() const = 0;
  virtual std::size_t step_count() const = 0;
  /// As in `Catalog`.
  virtual std::size_t fetch_ahead(ExtentSpan steps) { return steps.size(); }
  virtual StepEntries entries(std::size_t step, EntryRole role) = 0;
  virtual bool is_column_major(std::size_t step) = 0;
  virtual std::unique_ptr<ReadFile> open_subfile(u64 number) const = 0;
  virtual bool was_closed() const = 0;
  virtual WriterState refresh() = 0;
  // As in `Catalog`. `require` is thread-safe.
  virtual Fingerprint fingerprint() const = 0;
  virtual void require(const Fingerprint& fingerprint) const = 0;
};

/// Whether `directory`, which has an index, is a BP4 dataset.
bool is_bp4(const Directory& directory);
bool is_bp4(const Directory& directory, ByteSpan index_start);
/// Reads md.idx, and the metadata of a step only when it is asked for.
std::unique_ptr<LegacyFiles> open_bp4(const Directory& directory);

/// Whether `location`, which is a file, is a BP3 dataset.
bool is_bp3(const Directory& location);
/// Reads all metadata, since it is not ordered by step.
std::unique_ptr<LegacyFiles> open_bp3(const Directory& location);

}  // namespace bp5
