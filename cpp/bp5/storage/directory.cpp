#include "bp5/storage/directory.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "bp5/base/crc32c.hpp"
#include "bp5/base/error.hpp"

namespace bp5 {

std::unique_ptr<File> Directory::open_part(std::string_view name) const {
  try {
    return open(name, OpenMode::read);
  } catch (const Error& error) {
    if (error.code() == ENOENT) fail(Fault::missing_file, path_of(name), " is missing");
    throw;
  }
}

/// A writer replaces the index first, so only a check after opening proves whose file this is.
std::unique_ptr<File> Directory::open_own_part(std::string_view name, const File& index) const {
  std::unique_ptr<File> file;
  try {
    file = open_part(name);
  } catch (const Error&) {
    require_same_dataset(index);
    throw;
  }
  require_same_dataset(index);
  return file;
}

void Directory::require_same_dataset(const File& index) const {
  if (index.is_replaced()) {
    fail(Fault::damaged, path, " was replaced, moved or deleted after it was opened");
  }
}

u64 this_host() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return u64{1} << 32U | crc32c(bytes_of(name.data()));
}

}  // namespace bp5
