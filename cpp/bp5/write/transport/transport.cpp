#include "bp5/write/transport/transport.hpp"

#include <utility>

namespace bp5 {

FileTransport::Opened& FileTransport::opened(u64 subfile) {
  if (const auto found = files_.find(subfile); found != files_.end()) return found->second;
  return files_[subfile] = {directory_.open(subfile_name(subfile), OpenMode::create)};
}

void FileTransport::begin(u64 subfile) {
  if (!files_.contains(subfile)) close();
}

void FileTransport::expect(u64 subfile, u64 position, u64 size) {
  opened(subfile).file->expect_write(position, size);
}

void FileTransport::write(u64 subfile, u64 position, ByteSpan bytes, ByteSpan tail) {
  Opened& target = opened(subfile);
  target.is_synced = false;
  target.file->write(position, bytes, tail);
  target.behind.note(position, bytes.size() + tail.size());
}

void FileTransport::settle(bool sync) {
  for (auto& [number, target] : files_) {
    if (sync && !std::exchange(target.is_synced, true)) target.file->sync();
  }
}

bool FileTransport::flush_some() {
  bool has_flushed = false;
  for (auto& [number, target] : files_) has_flushed |= target.behind.flush_some(*target.file);
  return has_flushed;
}

void FileTransport::release_flushed() {
  for (auto& [number, target] : files_) target.behind.release(*target.file);
}

void FileTransport::close() {
  for (const auto& [number, target] : std::exchange(files_, {})) target.file->close();
}

}  // namespace bp5
