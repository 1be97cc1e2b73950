#include "bp5/write/journal/open_dataset.hpp"

#include <cerrno>

#include "bp5/catalog/legacy_files.hpp"

namespace bp5 {
namespace {

constexpr std::string_view kNextIndexFile = "md.idx.new";

bool belongs_to_dataset(std::string_view name) {
  return name == kStepsFile || name == kFormatsFile || name == kNextIndexFile ||
         name == kProfileFile || subfile_number(name).has_value();
}

/// Returns the `lock_host` for the header.
u64 lock_index(File& index, const Directory& directory) {
  const LockState state = index.try_lock();
  if (state == LockState::held || index.is_replaced()) {
    fail(Fault::locked, directory.path, " is open in another writer");
  }
  return state == LockState::free ? this_host() : 0;
}

/// A directory without an index is taken only if that cannot destroy anything of value.
void require_no_remains(const Directory& directory, WriteMode mode) {
  if (mode == WriteMode::replace && directory.has(kFormatsFile)) return;
  for (const std::string& name : directory.file_system->list(directory.path)) {
    if (belongs_to_dataset(name) && directory.open(name, OpenMode::read)->size() > 0) {
      fail(Fault::no_dataset, directory.path, " has no ", kIndexFile,
           " and so is no dataset, but writing one would overwrite its file ", name);
    }
  }
}

[[noreturn]] void refuse_old_format(const Directory& directory, std::string_view format) {
  fail(Fault::unsupported, "cannot append to ", directory.path, ", which is ", format,
       ": convert it first, with `bp5 convert OLD.bp NEW.bp`");
}

/// A file is never replaced: the subfiles of BP3 lie outside the path that the caller gave.
[[noreturn]] void refuse_file(const Directory& directory, WriteMode mode) {
  if (!is_bp3(directory)) {
    fail(Fault::no_dataset, directory.path, " is a file, but a BP5 dataset is a directory");
  }
  if (mode == WriteMode::append) refuse_old_format(directory, "BP3");
  fail(Fault::unsupported, "cannot replace ", directory.path, ", which is BP3: delete it and any ",
       directory.path, ".dir first, or choose another path");
}

/// The index is swapped in one act, and the other files are unlinked and not emptied. So a reader
/// that has the old dataset open never sees bytes of the new one.
OpenedDataset replace(const Directory& directory, const WriteOptions& options) {
  const bool durable = options.durable;
  OpenedDataset opened{directory.open(kNextIndexFile, OpenMode::create)};
  opened.point.header = {.active = true, .lock_host = lock_index(*opened.index, directory)};
  opened.point.header.flattened = options.flatten_steps;
  opened.index->truncate(0);
  opened.index->write(0, encode_index_header(opened.point.header));
  if (durable) opened.index->sync();
  FileSystem& file_system = *directory.file_system;
  file_system.rename(directory.path_of(kNextIndexFile), directory.path_of(kIndexFile));
  opened.index->set_path(directory.path_of(kIndexFile));
  if (durable) file_system.sync_directory(directory.path);
  for (const std::string& name : file_system.list(directory.path)) {
    if (belongs_to_dataset(name)) file_system.remove(directory.path_of(name));
  }
  return opened;
}

}  // namespace

OpenedDataset open_dataset(const Directory& directory, const WriteOptions& options) {
  FileSystem& file_system = *directory.file_system;
  const PathKind kind = file_system.kind(directory.path);
  if (kind != PathKind::missing && options.mode == WriteMode::create)
    fail_io(EEXIST, directory.path);
  if (kind == PathKind::file) refuse_file(directory, options.mode);
  if (kind == PathKind::missing) file_system.make_directory(directory.path);
  if (!directory.has(kIndexFile)) {
    require_no_remains(directory, options.mode);
    directory.open(kFormatsFile, OpenMode::create);  // Without it, ADIOS2 would take us for BP4.
  } else if (options.mode == WriteMode::append && is_bp4(directory)) {
    refuse_old_format(directory, "BP4");
  }

  OpenedDataset opened{directory.open(kIndexFile, OpenMode::create)};
  const u64 lock_host = lock_index(*opened.index, directory);
  if (options.mode == WriteMode::append) {
    opened.point = find_resume_point(directory, options.keep_steps);
  } else if (opened.index->size() > 0 || directory.has(kStepsFile)) {
    return replace(directory, options);
  }
  IndexHeader& header = opened.point.header;
  header.active = true;
  header.lock_host = lock_host;
  if (opened.index->size() < kIndexHeaderSize) {
    header.flattened = options.flatten_steps;
    opened.index->write(0, encode_index_header(header));
  } else {
    opened.index->write(kLockHostOffset, std::as_bytes(std::span(&lock_host, 1)));
    opened.index->write(kActiveOffset, bytes_of("\1"));
  }
  if (options.durable) opened.index->sync();
  return opened;
}

}  // namespace bp5
