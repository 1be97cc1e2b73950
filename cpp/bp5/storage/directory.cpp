#include "bp5/storage/directory.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "bp5/base/crc32c.hpp"
#include "bp5/base/error.hpp"

namespace bp5 {

std::unique_ptr<File> Directory::open_part(std::string_view name, OpenMode mode) const {
  try {
    return open(name, mode);
  } catch (const Error& error) {
    if (error.code() == ENOENT) fail(Fault::damaged, path_of(name), " is missing");
    throw;
  }
}

u64 this_host() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return u64{1} << 32U | crc32c(bytes_of(name.data()));
}

}  // namespace bp5
