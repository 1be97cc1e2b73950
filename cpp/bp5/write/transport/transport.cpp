#include "bp5/write/transport/transport.hpp"

#include <utility>

#include "bp5/base/parallel.hpp"

namespace bp5 {

FileTransport::FileTransport(Directory directory) : directory_(std::move(directory)) {
  if (directory_.traits.is_far()) queue_.emplace(directory_.traits);
}

FileTransport::Opened& FileTransport::opened(u64 subfile) {
  if (const auto found = files_.find(subfile); found != files_.end()) return found->second;
  return files_[subfile] = {directory_.open(subfile_name(subfile), OpenMode::create)};
}

void FileTransport::begin(u64 subfile) {
  if (!files_.contains(subfile)) close();
}

void FileTransport::expect(u64 subfile, u64 position, u64 size) {
  if (!queue_) opened(subfile).file->expect_write(position, size);
}

void FileTransport::write(u64 subfile, u64 position, ByteSpan bytes, ByteSpan tail) {
  Opened& target = opened(subfile);
  target.is_synced = false;
  if (queue_) {
    queue_->add(*target.file, position, bytes);
    queue_->add(*target.file, position + bytes.size(), tail);
    return;
  }
  target.file->write(position, bytes, tail);
  target.behind.note(position, bytes.size() + tail.size());
}

/// A put must wait for what is not copied. That pays only if it fills several requests by itself.
bool FileTransport::is_better_in_place(u64 size) const {
  return queue_ && size >= 4 * directory_.traits.request_size;
}

void FileTransport::write_in_place(u64 subfile, u64 position, ByteSpan bytes,
                                   const std::function<void()>& meanwhile) {
  Opened& target = opened(subfile);
  target.is_synced = false;
  std::vector<u64> edges{position};
  for (const u64 end = position + bytes.size(); edges.back() < end;) {
    edges.push_back(std::min(end, directory_.traits.request_end(edges.back())));
  }
  Profile* const profile = Profile::current();
  parallel_for(edges.size(), directory_.traits.in_flight + 1, [&](std::size_t task, std::size_t) {
    const Profiling profiling(profile);
    if (task == 0) return meanwhile();
    const u64 begin = edges[task - 1];
    target.file->write(begin, bytes.subspan(begin - position, edges[task] - begin));
  });
}

void FileTransport::settle(bool sync) {
  if (queue_) queue_->finish();
  for (auto& [number, target] : files_) {
    if (!sync || target.is_synced) continue;
    target.file->sync();
    target.is_synced = true;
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
  if (queue_) queue_->finish();
  for (const auto& [number, target] : std::exchange(files_, {})) target.file->close();
}

}  // namespace bp5
