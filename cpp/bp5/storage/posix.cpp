#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <mutex>

#include "bp5/base/error.hpp"
#include "bp5/base/fork.hpp"
#include "bp5/base/profile.hpp"
#include "bp5/storage/file_system.hpp"
#include "bp5/storage/lustre.hpp"

namespace bp5 {
namespace {

constexpr u32 kExt4Type = 0xEF53;

/// Repeats a system call that a signal interrupted, and throws if it fails.
template <class Call>
int checked_call(const std::string& path, const Call& call) {
  for (;;) {
    if (const int result = call(); result >= 0) return result;
    if (errno != EINTR) fail_io(errno, path);
  }
}

void check_code(const std::error_code& code, const std::string& path) {
  if (code) fail_io(code.value(), path);
}

u32 file_system_type(const std::string& path) {
  struct statfs status{};
  return statfs(path.c_str(), &status) == 0 ? static_cast<u32>(status.f_type) : 0;
}

class PosixFile final : public File {
 public:
  PosixFile(const std::string& path, int flags)
      : File(path), is_writable_((flags & O_ACCMODE) != O_RDONLY) {
    // O_NONBLOCK means nothing to a regular file, but keeps a pipe in its place from hanging us.
    const auto open = [&] {
      return checked_call(
          path, [&] { return ::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666); });
    };
    descriptor_ = is_writable_ ? open_private(open) : open();
  }

  ~PosixFile() override {
    if (descriptor_ >= 0) release();
  }

  u64 size() const override { return status().st_size; }

  void truncate(u64 size) override {
    checked_call(path(), [&] { return ftruncate(descriptor_, static_cast<off_t>(size)); });
  }

  void sync() override {
    const Timed timed(Activity::writing);
    checked_call(path(), [&] { return fdatasync(descriptor_); });
  }

  void sync_entries() {
    // Some file systems cannot sync a directory, and say so with EINVAL.
    checked_call(path(), [&] { return fsync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
  }

  void control(unsigned long request, void* argument) {
    checked_call(path(), [&] { return ioctl(descriptor_, request, argument); });
  }

  void close() override {
    if (release() != 0 && errno != EINTR) fail_io(errno, path());
  }

  // These locks belong to the open file, not to the process, so a second writer in the same
  // process is refused, and closing a reader does not drop them.
  LockState try_lock() override {
    flock lock = whole_file(F_WRLCK);
    if (fcntl(descriptor_, F_OFD_SETLK, &lock) == 0) {
      locking_process_ = getpid();
      return LockState::free;
    }
    return errno == EAGAIN || errno == EACCES ? LockState::held : LockState::unsupported;
  }

  LockState lock_state() const override {
    flock lock = whole_file(F_RDLCK);
    if (fcntl(descriptor_, F_OFD_GETLK, &lock) != 0) return LockState::unsupported;
    return lock.l_type == F_UNLCK ? LockState::free : LockState::held;
  }

  bool is_replaced() const override {
    struct stat named{};
    if (stat(path().c_str(), &named) != 0) return true;
    if (!is_identified_) status();
    return named.st_ino != inode_ || named.st_dev != device_;
  }

  bool is_cached(u64 position) const override {
    std::byte probe{};
    const iovec part{&probe, 1};
    return preadv2(descriptor_, &part, 1, static_cast<off_t>(position), RWF_NOWAIT) >= 0 ||
           errno != EAGAIN;
  }

  void expect_read(u64 position, u64 size) const override {
    posix_fadvise(descriptor_, static_cast<off_t>(position), static_cast<off_t>(size),
                  POSIX_FADV_WILLNEED);
  }

  // ext4 otherwise accounts for each 4 KiB by itself, which takes a fifth of a write's time.
  // Elsewhere this may cost a round trip, or turn off compression. The write reports any failure.
  void expect_write(u64 position, u64 size) override {
    std::call_once(is_type_known_, [&] { is_on_ext4_ = file_system_type(path()) == kExt4Type; });
    if (!is_on_ext4_) return;
    const Timed timed(Activity::writing);
    fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(position),
              static_cast<off_t>(size));
  }

  // With a flag that waits, the call would take an error away from a later `fdatasync`.
  void start_flush(u64 position, u64 size) override {
    sync_file_range(descriptor_, static_cast<off_t>(position), static_cast<off_t>(size),
                    SYNC_FILE_RANGE_WRITE);
  }

  void release_cache(u64 position, u64 size) override {
    posix_fadvise(descriptor_, static_cast<off_t>(position), static_cast<off_t>(size),
                  POSIX_FADV_DONTNEED);
  }

  std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
    const ssize_t done = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(position));
    return done < 0 ? -errno : done;
  }

  std::ptrdiff_t write_some(u64 position, ByteSpan bytes, ByteSpan tail) override {
    const std::array<iovec, 2> parts{{{const_cast<std::byte*>(bytes.data()), bytes.size()},
                                      {const_cast<std::byte*>(tail.data()), tail.size()}}};
    const ssize_t done =
        pwritev(descriptor_, parts.data(), tail.empty() ? 1 : 2, static_cast<off_t>(position));
    return done < 0 ? -errno : done;
  }

 private:
  static flock whole_file(short type) { return {.l_type = type, .l_whence = SEEK_SET}; }

  struct stat status() const {
    struct stat result{};
    checked_call(path(), [&] { return fstat(descriptor_, &result); });
    inode_ = result.st_ino;
    device_ = result.st_dev;
    is_identified_ = true;
    return result;
  }

  int release() {
    // A child that has only just been forked still shares the lock.
    if (locking_process_ != 0 && locking_process_ == getpid()) {
      flock lock = whole_file(F_UNLCK);
      fcntl(descriptor_, F_OFD_SETLK, &lock);
    }
    const int descriptor = std::exchange(descriptor_, -1);
    return is_writable_ ? close_private(descriptor) : ::close(descriptor);
  }

  bool is_writable_;
  int descriptor_;
  // Remembered, since asking may cost a round trip.
  mutable std::atomic<bool> is_identified_ = false;
  mutable std::atomic<ino_t> inode_ = 0;
  mutable std::atomic<dev_t> device_ = 0;
  std::once_flag is_type_known_;
  bool is_on_ext4_ = false;
  pid_t locking_process_ = 0;
};

class PosixFileSystem final : public FileSystem {
 public:
  std::unique_ptr<File> open(const std::string& path, OpenMode mode) override {
    if (mode == OpenMode::read) return std::make_unique<PosixFile>(path, O_RDONLY);
    return std::make_unique<PosixFile>(path, O_RDWR | (mode == OpenMode::create ? O_CREAT : 0));
  }

  PathKind kind(const std::string& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0) {
      return S_ISDIR(status.st_mode) ? PathKind::directory : PathKind::file;
    }
    if (errno != ENOENT) fail_io(errno, path);
    return PathKind::missing;
  }

  std::vector<std::string> list(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code code;
    for (std::filesystem::directory_iterator entry(directory, code); !code && entry != end(entry);
         entry.increment(code)) {
      names.push_back(entry->path().filename());
    }
    check_code(code, directory);
    return names;
  }

  void make_directory(const std::string& path) override {
    std::error_code code;
    std::filesystem::create_directories(path, code);
    check_code(code, path);
  }

  void remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_io(errno, path);
  }

  void rename(const std::string& from, const std::string& to) override {
    checked_call(to, [&] { return ::rename(from.c_str(), to.c_str()); });
  }

  void sync_directory(const std::string& path) override {
    PosixFile(path, O_RDONLY | O_DIRECTORY).sync_entries();
  }

  StorageTraits traits(const std::string& path) override {
    struct statfs status{};
    for (auto at = "." / std::filesystem::path(path); statfs(at.c_str(), &status) != 0;
         at = at.parent_path()) {
      if (!at.has_parent_path() || at == at.parent_path()) return {};
    }
    return StorageTraits::of(kind_of_file_system(status.f_type), status.f_bsize);
  }

  // A client of NFS checks what it remembers of a folder when that is opened.
  void forget_absence(const std::string& path) override {
    std::filesystem::path folder;
    for (const auto& part : std::filesystem::path(path).parent_path()) {
      const int descriptor = ::open((folder /= part).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
      if (descriptor >= 0) ::close(descriptor);
    }
  }

  bool set_striping(const std::string& directory, u64 count, u64 size) override {
    if (file_system_type(directory) != kLustreMagic) return false;
    LustreStriping striping = LustreStriping::of(count, size);
    PosixFile(directory, O_RDONLY | O_DIRECTORY).control(kLustreSetStripe, &striping);
    return true;
  }
};

}  // namespace

FileSystem& posix_file_system() {
  static auto& instance = *new PosixFileSystem;  // Threads may outlive `main`.
  return instance;
}

}  // namespace bp5
