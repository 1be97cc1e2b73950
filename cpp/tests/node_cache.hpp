#pragma once

#include <algorithm>
#include <set>

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// What one NFS client keeps of a file, at the worst that nfs(5) allows: it sees the server's bytes
/// only when it opens the file, and sends its own, in whole pages, only when it must.
class NodeCache {
 public:
  Bytes bytes;

  void note_write(u64 position, u64 size) {
    for (u64 page = position / kPage; page * kPage < position + size; ++page) dirty_.insert(page);
  }

  void flush_to(Bytes& server) {
    copy_dirty_pages(server);
    dirty_.clear();
  }

  void revalidate(Bytes server) {
    copy_dirty_pages(server);
    bytes = std::move(server);
  }

 private:
  static constexpr u64 kPage = 4 * kKiB;

  void copy_dirty_pages(Bytes& target) const {
    for (const u64 page : dirty_) {
      const u64 start = page * kPage;
      const u64 size = std::min<u64>(kPage, bytes.size() - start);
      target.resize(std::max<u64>(target.size(), start + size));
      std::memcpy(&target[start], &bytes[start], size);
    }
  }

  std::set<u64> dirty_;
};

}  // namespace bp5
