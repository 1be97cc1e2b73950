#include "bp5/stream/contact_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "bp5/stream/endpoint.hpp"

namespace bp5 {
namespace {

std::string start_of(const ReadFile& file) {
  Bytes bytes(4 * kKiB);
  return std::string(text_of(ByteSpan(bytes).first(file.read_up_to(0, bytes))));
}

void require_replaceable(const std::string& path) {
  if (posix_file_system().kind(path) == PathKind::missing) return;
  const auto old = posix_file_system().open(path, OpenMode::read);
  if (old->lock_state() == LockState::held) fail(Fault::locked, path, " has a writer already");
  if (!start_of(*old).starts_with(sst::kContactFileStart)) {
    throw Error(Fault::io, "it exists, and is no contact file of a stream", EEXIST, path);
  }
}

/// Nobody else may have opened it while it had wider permissions.
void create_with(const std::string& path, u32 permissions) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) fail_io(errno, path);
  fchmod(descriptor, static_cast<mode_t>(permissions | 0600U));
  close(descriptor);
}

}  // namespace

sst::ContactFile read_contact_file(const std::string& path) {
  posix_file_system().forget_absence(path);
  return sst::decode_contact_file(start_of(*posix_file_system().open(path, OpenMode::read)), path);
}

PublishedContact::PublishedContact(const std::string& path, const sst::ContactFile& contents,
                                   u32 permissions) {
  FileSystem& files = posix_file_system();
  require_replaceable(path);
  if (const std::size_t slash = path.rfind('/'); slash != std::string::npos && slash > 0) {
    files.make_directory(path.substr(0, slash));
  }
  const std::string draft = concat(path, ".", std::hex, random_handle() >> 32U);
  create_with(draft, permissions);
  try {
    file_ = files.open(draft, OpenMode::update);
    file_->try_lock();
    file_->write(0, bytes_of(sst::encode_contact_file(contents)));
    if (files.traits(path).is_far()) file_->sync();  // It stays open, so only this shows it.
    files.rename(draft, path);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  file_->set_path(path);
}

PublishedContact::~PublishedContact() {
  try {
    if (!file_->is_replaced()) unlink(file_->path().c_str());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): readers wait a stale one out.
  }
}

}  // namespace bp5
