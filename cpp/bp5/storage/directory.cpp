#include "bp5/storage/directory.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "bp5/base/crc32c.hpp"
#include "bp5/base/error.hpp"
#include "bp5/storage/reopening_file.hpp"

namespace bp5 {

std::unique_ptr<File> Directory::open(std::string_view name, OpenMode mode) const {
  Profile::count_open();
  try {
    return file_system->open(path_of(name), mode);
  } catch (const Error& error) {
    if (error.code() != ENOENT || !traits.is_far()) throw;
  }
  file_system->forget_absence(path_of(name));
  return file_system->open(path_of(name), mode);
}

std::unique_ptr<ReadFile> Directory::open_for_reading(std::string_view name) const {
  std::unique_ptr<ReadFile> file = open(name, OpenMode::read);
  if (traits.kind != StorageKind::nfs) return file;
  return std::make_unique<ReopeningFile>(*file_system, std::move(file));
}

std::unique_ptr<ReadFile> Directory::open_part(std::string_view name) const {
  try {
    return open_for_reading(name);
  } catch (const Error& error) {
    if (error.code() == ENOENT) fail(Fault::missing_file, path_of(name), " is missing");
    throw;
  }
}

/// A writer replaces the index first, so only a check after opening proves whose file this is.
std::unique_ptr<ReadFile> Directory::open_own_part(std::string_view name,
                                                   const ReadFile& index) const {
  std::unique_ptr<ReadFile> file;
  try {
    file = open_part(name);
  } catch (const Error&) {
    require_same_dataset(index);
    throw;
  }
  require_same_dataset(index);
  return file;
}

void Directory::require_same_dataset(const ReadFile& index) const {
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
