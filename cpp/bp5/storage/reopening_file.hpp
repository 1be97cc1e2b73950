#pragma once

#include <cerrno>
#include <mutex>
#include <utility>

#include "bp5/base/error.hpp"
#include "bp5/base/fork.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// For a client that shows other nodes' writes only in a file that it opens after them, as NFS's
/// does. A reader asks for the size before it reads anything new, so that opens the file again.
class ReopeningFile final : public ReadFile {
 public:
  /// Borrows `file_system`. `file` has only just been opened.
  ReopeningFile(FileSystem& file_system, std::unique_ptr<ReadFile> file)
      : ReadFile(file->path()), file_system_(&file_system), file_(std::move(file)) {}

  u64 size() const override {
    if (!is_new_.exchange(false)) reopen();
    return current()->size();
  }

  std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
    return current()->read_some(position, out);
  }
  LockState lock_state() const override { return current()->lock_state(); }
  bool is_replaced() const override { return current()->is_replaced(); }

 private:
  std::shared_ptr<const ReadFile> current() const {
    const std::scoped_lock lock(mutex_);
    return file_;
  }

  /// A file that has been deleted or replaced stays the one that is read.
  void reopen() const {
    std::shared_ptr<const ReadFile> opened;
    try {
      opened = file_system_->open(path(), OpenMode::read);
    } catch (const Error& error) {
      if (error.code() != ENOENT) throw;
    }
    if (!opened || is_replaced()) return;
    const std::scoped_lock lock(mutex_);
    std::swap(file_, opened);
  }

  FileSystem* file_system_;
  mutable ForkSafeMutex mutex_;
  mutable std::shared_ptr<const ReadFile> file_;
  mutable std::atomic<bool> is_new_ = true;
};

}  // namespace bp5
