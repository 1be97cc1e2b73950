#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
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
#include "bp5/base/system.hpp"
#include "bp5/storage/file_system.hpp"
#include "bp5/storage/lustre.hpp"

namespace bp5 {
namespace {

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
    checked_call(path(), [&] { return sync_contents(descriptor_); });
  }

  void sync_entries() {
    // Some file systems cannot sync a directory, and say so with EINVAL.
    checked_call(path(),
                 [&] { return sync_whole_file(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
  }

  void control(unsigned long request, void* argument) {
    checked_call(path(), [&] { return ioctl(descriptor_, request, argument); });
  }

  void close() override {
    if (release() != 0 && errno != EINTR) fail_io(errno, path());
  }

  LockState try_lock() override {
    const LockState state = try_lock_file(descriptor_);
    if (state == LockState::free) locking_process_ = getpid();
    return state;
  }

  LockState lock_state() const override { return file_lock_state(descriptor_); }

  bool is_replaced() const override {
    struct stat named{};
    if (stat(path().c_str(), &named) != 0) return true;
    if (!is_identified_) status();
    return named.st_ino != inode_ || named.st_dev != device_;
  }

  bool is_cached(u64 position) const override { return may_be_cached(descriptor_, position); }

  void expect_read(u64 position, u64 size) const override {
    start_reading_ahead(descriptor_, position, size);
  }

  // The write reports any failure.
  void expect_write(u64 position, u64 size) override {
    std::call_once(is_type_known_, [&] { reserves_ = gains_from_reserving(descriptor_); });
    if (!reserves_) return;
    const Timed timed(Activity::writing);
    reserve_space(descriptor_, position, size);
  }

  void start_flush(u64 position, u64 size) override {
    start_writing_back(descriptor_, position, size);
  }

  void release_cache(u64 position, u64 size) override {
    drop_from_cache(descriptor_, position, size);
  }

  std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
    const std::size_t size = std::min(out.size(), kLongestSystemTransfer);
    const ssize_t done = pread(descriptor_, out.data(), size, static_cast<off_t>(position));
    return done < 0 ? -errno : done;
  }

  std::ptrdiff_t write_some(u64 position, ByteSpan bytes, ByteSpan tail) override {
    bytes = bytes.first(std::min(bytes.size(), kLongestSystemTransfer));
    tail = tail.first(std::min(tail.size(), kLongestSystemTransfer - bytes.size()));
    const std::array<iovec, 2> parts{{{const_cast<std::byte*>(bytes.data()), bytes.size()},
                                      {const_cast<std::byte*>(tail.data()), tail.size()}}};
    const ssize_t done =
        pwritev(descriptor_, parts.data(), tail.empty() ? 1 : 2, static_cast<off_t>(position));
    return done < 0 ? -errno : done;
  }

 private:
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
    if (locking_process_ != 0 && locking_process_ == getpid()) unlock_file(descriptor_);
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
  bool reserves_ = false;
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
    for (auto at = "." / std::filesystem::path(path);; at = at.parent_path()) {
      if (const auto mount = mount_of(at)) return StorageTraits::of(mount->kind, mount->block_size);
      if (!at.has_parent_path() || at == at.parent_path()) return {};
    }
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
    if (mount_of(directory).value_or(Mount{}).type != kLustreMagic) return false;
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
