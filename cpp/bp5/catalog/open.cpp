#include "bp5/catalog/open.hpp"

#include <cerrno>

#include "bp5/catalog/bp5_catalog.hpp"
#include "bp5/catalog/flattened.hpp"
#include "bp5/catalog/legacy_catalog.hpp"

namespace bp5 {

std::unique_ptr<Catalog> open_catalog(const Directory& directory, bool may_flatten,
                                      ByteSpan snapshot) {
  const PathKind kind = directory.file_system->kind(directory.path);
  if (kind == PathKind::missing) fail_io(ENOENT, directory.path);
  if (kind == PathKind::file) {
    if (is_bp3(directory)) return legacy_catalog(open_bp3(directory));
    fail(Fault::no_dataset, directory.path,
         " is a file, but a BP5 or BP4 dataset is a directory, and it does not end as BP3 does");
  }
  if (!directory.has(kIndexFile)) {
    fail(Fault::no_dataset, directory.path, " is no dataset: it has no ", kIndexFile);
  }
  if (snapshot.empty()) {
    // ADIOS2 makes its files in any order, and leaves the index empty until its first step is done.
    if (!directory.has(kFormatsFile) && directory.open(kIndexFile, OpenMode::read)->size() == 0) {
      fail(Fault::no_dataset, directory.path, " is no dataset yet: its ", kIndexFile, " is empty");
    }
    if (is_bp4(directory)) return legacy_catalog(open_bp4(directory));
  }
  auto catalog = std::make_unique<Bp5Catalog>(directory, snapshot);
  if (may_flatten && catalog->header().flattened) return flatten(std::move(catalog));
  return catalog;
}

}  // namespace bp5
