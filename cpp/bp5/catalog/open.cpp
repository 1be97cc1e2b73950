#include "bp5/catalog/open.hpp"

#include <cerrno>

#include "bp5/catalog/bp5_catalog.hpp"
#include "bp5/catalog/flattened.hpp"

namespace bp5 {

std::unique_ptr<Catalog> open_catalog(const Directory& directory, bool may_flatten,
                                      ByteSpan snapshot) {
  const PathKind kind = directory.file_system->kind(directory.path);
  if (kind == PathKind::missing) fail_io(ENOENT, directory.path);
  if (kind == PathKind::file) {
    fail(Fault::no_dataset, directory.path, " is a file, but a BP5 dataset is a directory");
  }
  if (!directory.has(kIndexFile)) {
    fail(Fault::no_dataset, directory.path, " is no dataset: it has no ", kIndexFile);
  }
  auto catalog = std::make_unique<Bp5Catalog>(directory, snapshot);
  if (may_flatten && catalog->header().flattened) return flatten(std::move(catalog));
  return catalog;
}

}  // namespace bp5
