#include "bp5/catalog/open.hpp"

#include <cerrno>

#include "bp5/catalog/bp5_catalog.hpp"
#include "bp5/catalog/flattened.hpp"
#include "bp5/catalog/legacy_catalog.hpp"

namespace bp5 {
namespace {

std::unique_ptr<Catalog> open_without_index(const Directory& directory) {
  const PathKind kind = directory.file_system->kind(directory.path);
  if (kind == PathKind::missing) fail_io(ENOENT, directory.path);
  if (kind == PathKind::directory) {
    fail(Fault::no_dataset, directory.path, " is no dataset: it has no ", kIndexFile);
  }
  if (is_bp3(directory)) return legacy_catalog(open_bp3(directory), directory.traits);
  fail(Fault::no_dataset, directory.path,
       " is a file, but a BP5 or BP4 dataset is a directory, and it does not end as BP3 does");
}

}  // namespace

std::unique_ptr<Catalog> open_catalog(const Directory& directory, bool may_flatten,
                                      ByteSpan snapshot) {
  DatasetFiles files;
  try {
    files = snapshot.empty() ? DatasetFiles::open(directory)
                             : DatasetFiles{directory.open_for_reading(kIndexFile)};
  } catch (const Error& error) {
    if (error.code() != ENOENT && error.code() != ENOTDIR) throw;
    return open_without_index(directory);
  }
  if (snapshot.empty()) {
    // ADIOS2 makes its files in any order, and leaves the index empty until its first step is done.
    if (files.index_size == 0 && !directory.has(kFormatsFile)) {
      fail(Fault::no_dataset, directory.path, " is no dataset yet: its ", kIndexFile, " is empty");
    }
    if (is_bp4(directory, files.index_start))
      return legacy_catalog(open_bp4(directory), directory.traits);
  }
  auto catalog = std::make_unique<Bp5Catalog>(directory, std::move(files), snapshot);
  if (may_flatten && catalog->header().flattened) return flatten(std::move(catalog));
  return catalog;
}

}  // namespace bp5
