#include "bp5/base/system.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <thread>

#if defined(__linux__) && !defined(BP5_PORTABLE)
#define BP5_LINUX
#include <sched.h>
#include <semaphore.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#elif defined(__APPLE__)
#include <sys/mount.h>
#else
#include <sys/statvfs.h>
#endif

#if defined(__APPLE__) && !defined(F_OFD_SETLK)  // Older SDKs hide what the kernel has.
#define F_OFD_SETLK 90
#define F_OFD_GETLK 92
#endif

namespace bp5 {
namespace {

struct flock whole_file(short type) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  return lock;
}

}  // namespace

LockState try_lock_file(int descriptor) {
  struct flock lock = whole_file(F_WRLCK);
  if (fcntl(descriptor, F_OFD_SETLK, &lock) == 0) return LockState::free;
  return errno == EAGAIN || errno == EACCES ? LockState::held : LockState::unsupported;
}

LockState file_lock_state(int descriptor) {
  struct flock lock = whole_file(F_RDLCK);
  if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0) return LockState::unsupported;
  return lock.l_type == F_UNLCK ? LockState::free : LockState::held;
}

void unlock_file(int descriptor) {
  struct flock lock = whole_file(F_UNLCK);
  fcntl(descriptor, F_OFD_SETLK, &lock);
}

#if defined(BP5_LINUX)

const char* system_flavour() { return "Linux"; }

std::size_t usable_processors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

bool has_arm_crc() {
  constexpr unsigned long kCrcCapability = 1U << 7U;
  return (getauxval(AT_HWCAP) & kCrcCapability) != 0;
}

void mark_as_background_thread() {
  const sched_param priority{};
  sched_setscheduler(0, SCHED_BATCH, &priority);
}

void prefer_huge_pages(MutableBytes pages) { madvise(pages.data(), pages.size(), MADV_HUGEPAGE); }
void discard_pages(MutableBytes pages) { madvise(pages.data(), pages.size(), MADV_DONTNEED); }

void populate_pages(MutableBytes pages) {
  constexpr int kPopulateWrite = 23;  // Of Linux 5.14. Older ones refuse it, which does no harm.
  // A buffer that is used again has its pages, and walking them would only take time.
  unsigned char residence = 0;
  if (mincore(pages.data(), 1, &residence) == 0 && (residence & 1) != 0) return;
  madvise(pages.data(), pages.size(), kPopulateWrite);
}

std::optional<Mount> mount_of(const std::string& path) {
  struct statfs status{};
  if (statfs(path.c_str(), &status) != 0) return std::nullopt;
  const auto type = static_cast<u32>(status.f_type);
  return Mount{kind_of_file_system(type), static_cast<u64>(status.f_bsize), type};
}

int sync_contents(int descriptor) { return fdatasync(descriptor); }
int sync_whole_file(int descriptor) { return fsync(descriptor); }

bool exchange_names(const std::string& first, const std::string& second) {
  constexpr int kExchange = 2;  // glibc has a function for this only from 2.28 on.
  return syscall(SYS_renameat2, AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), kExchange) == 0;
}

bool may_be_cached(int descriptor, u64 position) {
  std::byte probe{};
  const iovec part{&probe, 1};
  return preadv2(descriptor, &part, 1, static_cast<off_t>(position), RWF_NOWAIT) >= 0 ||
         errno != EAGAIN;
}

void start_reading_ahead(int descriptor, u64 position, u64 size) {
  posix_fadvise(descriptor, static_cast<off_t>(position), static_cast<off_t>(size),
                POSIX_FADV_WILLNEED);
}

// With a flag that waits, the call would take an error away from a later `fdatasync`.
void start_writing_back(int descriptor, u64 position, u64 size) {
  sync_file_range(descriptor, static_cast<off_t>(position), static_cast<off_t>(size),
                  SYNC_FILE_RANGE_WRITE);
}

void drop_from_cache(int descriptor, u64 position, u64 size) {
  posix_fadvise(descriptor, static_cast<off_t>(position), static_cast<off_t>(size),
                POSIX_FADV_DONTNEED);
}

// ext4 otherwise accounts for each 4 KiB by itself, which takes a fifth of a write's time.
// Elsewhere reserving may cost a round trip, or turn off compression.
bool gains_from_reserving(int descriptor) {
  constexpr u32 kExt4Type = 0xEF53;
  struct statfs status{};
  return fstatfs(descriptor, &status) == 0 && status.f_type == kExt4Type;
}

void reserve_space(int descriptor, u64 position, u64 size) {
  fallocate(descriptor, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(position),
            static_cast<off_t>(size));
}

void acknowledge_without_delay(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

// Without the pages in hand, a full /dev/shm would show as SIGBUS on first use.
int size_shared_memory(int descriptor, std::size_t size) {
  int code = EINTR;
  while (code == EINTR) code = posix_fallocate(descriptor, 0, static_cast<off_t>(size));
  errno = code;
  return code == 0 ? 0 : -1;
}

void SharedSemaphore::set_up(unsigned count) {
  static_assert(sizeof(sem_t) <= sizeof state_);
  sem_init(reinterpret_cast<sem_t*>(state_), 1, count);
}

void SharedSemaphore::post() { sem_post(reinterpret_cast<sem_t*>(state_)); }

bool SharedSemaphore::try_wait() {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  ++deadline.tv_sec;
  return sem_timedwait(reinterpret_cast<sem_t*>(state_), &deadline) == 0;
}

#else

std::size_t usable_processors() { return std::max(1U, std::thread::hardware_concurrency()); }
void mark_as_background_thread() {}
void prefer_huge_pages(MutableBytes /*pages*/) {}
void populate_pages(MutableBytes /*pages*/) {}
void discard_pages(MutableBytes pages) { madvise(pages.data(), pages.size(), MADV_FREE); }
int sync_contents(int descriptor) { return sync_whole_file(descriptor); }
bool may_be_cached(int /*descriptor*/, u64 /*position*/) { return true; }
void start_reading_ahead(int /*descriptor*/, u64 /*position*/, u64 /*size*/) {}
void start_writing_back(int /*descriptor*/, u64 /*position*/, u64 /*size*/) {}
void drop_from_cache(int /*descriptor*/, u64 /*position*/, u64 /*size*/) {}
bool gains_from_reserving(int /*descriptor*/) { return false; }
void reserve_space(int /*descriptor*/, u64 /*position*/, u64 /*size*/) {}
void acknowledge_without_delay(int /*socket*/) {}

// macOS lets only the first process set the size.
int size_shared_memory(int descriptor, std::size_t size) {
  if (ftruncate(descriptor, static_cast<off_t>(size)) == 0) return 0;
  const int code = errno;
  struct stat status{};
  const bool is_large_enough =
      fstat(descriptor, &status) == 0 && static_cast<std::size_t>(status.st_size) >= size;
  errno = code;
  return is_large_enough ? 0 : -1;
}

// macOS has no unnamed semaphores, so this one is a counter that is looked at less and less often.
void SharedSemaphore::set_up(unsigned count) {
  reinterpret_cast<std::atomic<u64>*>(state_)->store(count);
}

void SharedSemaphore::post() { ++*reinterpret_cast<std::atomic<u64>*>(state_); }

bool SharedSemaphore::try_wait() {
  auto& count = *reinterpret_cast<std::atomic<u64>*>(state_);
  for (int pause = 0; pause < 1400; ++pause) {
    for (u64 seen = count; seen > 0;) {
      if (count.compare_exchange_weak(seen, seen - 1)) return true;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
  }
  return false;
}

#if defined(__APPLE__)

const char* system_flavour() { return "macOS"; }
bool has_arm_crc() { return true; }

std::optional<Mount> mount_of(const std::string& path) {
  struct statfs status{};
  if (statfs(path.c_str(), &status) != 0) return std::nullopt;
  const bool is_local = (status.f_flags & MNT_LOCAL) != 0;
  return Mount{is_local ? StorageKind::local : StorageKind::nfs, static_cast<u64>(status.f_iosize)};
}

// `fsync` leaves the data in the drive's cache, but is all that some file systems have.
int sync_whole_file(int descriptor) {
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return 0;
  return errno == ENOTSUP || errno == EINVAL || errno == ENOTTY ? fsync(descriptor) : -1;
}

bool exchange_names(const std::string& first, const std::string& second) {
  return renamex_np(first.c_str(), second.c_str(), RENAME_SWAP) == 0;
}

#else

const char* system_flavour() { return "portable"; }
bool has_arm_crc() { return false; }

std::optional<Mount> mount_of(const std::string& path) {
  struct statvfs status{};
  if (statvfs(path.c_str(), &status) != 0) return std::nullopt;
  return Mount{StorageKind::local, status.f_bsize};
}

int sync_whole_file(int descriptor) { return fsync(descriptor); }
bool exchange_names(const std::string& /*first*/, const std::string& /*second*/) { return false; }

#endif
#endif

}  // namespace bp5
