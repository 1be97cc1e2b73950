#include "bp5/storage/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "bp5/base/error.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {

// macOS takes names of up to 31 characters.
SharedMemory::SharedMemory(const std::string& name, std::size_t size)
    : name_(concat("/bp5-", std::hash<std::string>()(name))), size_(size) {
  const int descriptor = shm_open(name_.c_str(), O_RDWR | O_CREAT, 0600);
  if (descriptor < 0) fail_io(errno, "shared memory " + name_);
  int code = size_shared_memory(descriptor, size) == 0 ? 0 : errno;
  if (code == 0) {
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    code = mapped == MAP_FAILED ? errno : 0;
    data_ = static_cast<std::byte*>(mapped);
  }
  close(descriptor);
  if (code != 0) {
    shm_unlink(name_.c_str());
    fail_io(code, "shared memory " + name_);
  }
}

SharedMemory::~SharedMemory() {
  forget_name();
  munmap(data_, size_);
}

void SharedMemory::forget_name() {
  if (!name_.empty()) shm_unlink(name_.c_str());
  name_.clear();
}

}  // namespace bp5
