// Preloaded into a process, this prints the hints about the page cache in place of giving them:
// one line for each, of its kind, the file's inode, the position and the size.
#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdio>

namespace {

std::atomic<long> flushes{0};

void print(const char* kind, int descriptor, long position, long size) {
  struct stat status{};
  fstat(descriptor, &status);
  dprintf(1, "%s %lu %ld %ld\n", kind, status.st_ino, position, size);
}

}  // namespace

extern "C" {

long flush_count() { return flushes; }

int sync_file_range(int descriptor, off64_t position, off64_t size, unsigned /*flags*/) {
  print("flush", descriptor, position, size);
  ++flushes;
  return 0;
}

int posix_fadvise(int descriptor, off_t position, off_t size, int advice) noexcept {
  if (advice == POSIX_FADV_DONTNEED) print("release", descriptor, position, size);
  return 0;
}

int posix_fadvise64(int descriptor, off64_t position, off64_t size, int advice) noexcept {
  return posix_fadvise(descriptor, position, size, advice);
}
}
