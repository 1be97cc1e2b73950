// The seam between the core and the operating system.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bp5/base/bytes.hpp"

namespace bp5 {

enum class LockState : u8 { free, held, unsupported };

/// An open file with positional I/O, safe to use from several threads. Failures throw `Fault::io`.
class File {
 public:
  explicit File(std::string path) : path_(std::move(path)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  virtual ~File() = default;

  const std::string& path() const { return path_; }
  /// After the file has been renamed.
  void set_path(std::string path) { path_ = std::move(path); }

  /// Fills `out`, or throws `Fault::damaged` if the file ends first.
  void read(u64 position, MutableBytes out) const;
  /// Everything from `position` on.
  Bytes read_rest(u64 position = 0) const;
  /// Writes `bytes` and then `tail`.
  void write(u64 position, ByteSpan bytes, ByteSpan tail = {});

  virtual u64 size() const = 0;
  virtual void truncate(u64 size) = 0;
  virtual void sync() = 0;
  /// Reports the write errors that network file systems hold back. Nothing may follow it.
  virtual void close() = 0;

  /// Takes the lock until the file is closed, if it is free. Returns the state that it found.
  virtual LockState try_lock() = 0;
  virtual LockState lock_state() const = 0;
  /// Whether `path()` has been deleted, or now names another file.
  virtual bool is_replaced() const = 0;

  /// False if reading there is known to have to wait for the disk.
  virtual bool is_cached(u64 /*position*/) const { return true; }
  /// Has the system fetch a range meanwhile.
  virtual void expect_read(u64 /*position*/, u64 /*size*/) const {}
  /// Tells the system of a range that is about to be written. The file does not change.
  virtual void expect_write(u64 /*position*/, u64 /*size*/) {}
  /// Has the system start to store a range. A failure is left for `sync` to report.
  virtual void start_flush(u64 /*position*/, u64 /*size*/) {}
  /// Lets the system forget the pages of a range that are stored already.
  virtual void release_cache(u64 /*position*/, u64 /*size*/) {}

  /// One system call each: the bytes transferred, which may be fewer than asked for, or `-errno`.
  virtual std::ptrdiff_t read_some(u64 position, MutableBytes out) const = 0;
  virtual std::ptrdiff_t write_some(u64 position, ByteSpan bytes, ByteSpan tail) = 0;

 private:
  std::size_t read_up_to(u64 position, MutableBytes out) const;

  std::string path_;
};

enum class OpenMode : u8 {
  read,
  update,  ///< Reading and writing a file that exists.
  create,  ///< The same, but a missing file is made.
};

enum class PathKind : u8 { missing, file, directory };

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual std::unique_ptr<File> open(const std::string& path, OpenMode mode) = 0;
  virtual PathKind kind(const std::string& path) = 0;
  virtual std::vector<std::string> list(const std::string& directory) = 0;
  /// Also makes missing parents.
  virtual void make_directory(const std::string& path) = 0;
  virtual void remove(const std::string& path) = 0;
  /// Replaces `to` in one indivisible act.
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// Makes the directory's entries survive a power loss.
  virtual void sync_directory(const std::string& path) = 0;
  /// Whether `directory` lies on a network file system, where each request is dear.
  virtual bool is_parallel(const std::string& directory) = 0;
  /// For the files that are made in `directory` from now on. False if the file system cannot.
  virtual bool set_striping(const std::string& /*directory*/, u64 /*count*/, u64 /*size*/) {
    return false;
  }
};

FileSystem& posix_file_system();
/// Takes everything, keeps nothing, and is always empty.
FileSystem& null_file_system();

}  // namespace bp5
