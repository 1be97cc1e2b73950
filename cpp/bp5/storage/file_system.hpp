// The seam between the core and the operating system.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bp5/base/bytes.hpp"
#include "bp5/base/storage_traits.hpp"
#include "bp5/base/system.hpp"

namespace bp5 {

struct ReadRange {
  u64 position = 0;
  MutableBytes out;
};

/// All that a reader needs of a file. Safe to use from several threads. Failures throw `Fault::io`.
class ReadFile {
 public:
  explicit ReadFile(std::string path) : path_(std::move(path)) {}
  ReadFile(const ReadFile&) = delete;
  ReadFile& operator=(const ReadFile&) = delete;
  virtual ~ReadFile() = default;

  const std::string& path() const { return path_; }
  /// After the file has been renamed.
  void set_path(std::string path) { path_ = std::move(path); }

  /// Fills `out`, or throws `Fault::damaged` if the file ends first.
  void read(u64 position, MutableBytes out) const;
  /// The same for many ranges, of which up to `in_flight` wait side by side.
  void read_many(std::span<const ReadRange> ranges, std::size_t in_flight) const;
  /// Everything from `position` on.
  Bytes read_rest(u64 position = 0) const;
  /// Fills `out` as far as the file reaches, and returns how far that is.
  std::size_t read_up_to(u64 position, MutableBytes out) const;

  virtual u64 size() const = 0;
  /// One request: the bytes transferred, which may be fewer than asked for, or `-errno`.
  virtual std::ptrdiff_t read_some(u64 position, MutableBytes out) const = 0;

  /// A whole range in the storage's own memory, which spares a copy. Null if it has to be `read`.
  virtual std::shared_ptr<const std::byte> borrow(u64 /*position*/, u64 /*size*/) const {
    return nullptr;
  }

  virtual LockState lock_state() const { return LockState::unsupported; }
  /// Whether `path()` has been deleted, or now names another file.
  virtual bool is_replaced() const = 0;
  /// False if reading there is known to have to wait for the disk.
  virtual bool is_cached(u64 /*position*/) const { return true; }
  /// Has the system fetch a range meanwhile.
  virtual void expect_read(u64 /*position*/, u64 /*size*/) const {}

 private:
  std::string path_;
};

/// A file that can be written too.
class File : public ReadFile {
 public:
  using ReadFile::ReadFile;

  /// Writes `bytes` and then `tail`.
  void write(u64 position, ByteSpan bytes, ByteSpan tail = {});
  /// As `read_some`.
  virtual std::ptrdiff_t write_some(u64 position, ByteSpan bytes, ByteSpan tail) = 0;

  virtual void truncate(u64 size) = 0;
  virtual void sync() = 0;
  /// Reports the write errors that network file systems hold back. Nothing may follow it.
  virtual void close() = 0;
  /// Takes the lock until the file is closed, if it is free. Returns the state that it found.
  virtual LockState try_lock() = 0;

  /// Tells the system of a range that is about to be written. The file does not change.
  virtual void expect_write(u64 /*position*/, u64 /*size*/) {}
  /// Has the system start to store a range. A failure is left for `sync` to report.
  virtual void start_flush(u64 /*position*/, u64 /*size*/) {}
  /// Lets the system forget the pages of a range that are stored already.
  virtual void release_cache(u64 /*position*/, u64 /*size*/) {}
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
  /// Of the storage on which `path` lies, or would lie.
  virtual StorageTraits traits(const std::string& path) = 0;
  /// Makes this node forget that `path`, or a folder above it, was missing.
  virtual void forget_absence(const std::string& /*path*/) {}
  /// For storage on which an open file may be replaced by another: throws `Fault::damaged` if one
  /// of these subfiles was. True if the metadata are known to be unchanged as well.
  virtual bool confirm_unchanged(const std::vector<std::string>& /*paths*/, bool /*was_closed*/) {
    return false;
  }

  /// For the files that are made in `directory` from now on. False if the file system cannot.
  virtual bool set_striping(const std::string& /*directory*/, u64 /*count*/, u64 /*size*/) {
    return false;
  }
};

FileSystem& posix_file_system();
/// Takes everything, keeps nothing, and is always empty.
FileSystem& null_file_system();

}  // namespace bp5
