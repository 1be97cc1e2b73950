#include "bp5/storage/file_window.hpp"

#include <algorithm>

#include "bp5/base/limits.hpp"

namespace bp5 {

FileWindow::FileWindow(const ReadFile& file, u64 position, u64 size, const StorageTraits& traits,
                       ByteSpan fetched)
    : file_(&file),
      position_(position),
      size_(size),
      // Nothing else is in flight meanwhile, so on far storage a read costs more than the gap.
      bytes_worth_one_read_(traits.is_far() ? 8 * traits.gap : 4 * kKiB) {
  if (fetched.empty()) return;
  const MutableBytes bytes = memory_.take(size_);
  std::ranges::copy(fetched, bytes.begin());
  whole_ = bytes;
}

Region FileWindow::region() const {
  if (is_loaded()) return {whole_, file_->path(), position_};
  return {*this, file_->path(), position_, size_};
}

void FileWindow::load() const {
  if (is_loaded()) return;
  const MutableBytes bytes = memory_.take(size_);
  ++reads_;
  file_->read(position_, bytes);
  whole_ = bytes;
}

void FileWindow::fetch(u64 position, MutableBytes out) const {
  if ((reads_ + 1) * bytes_worth_one_read_ >= size_) load();
  if (is_loaded()) {
    std::memcpy(out.data(), &whole_[position - position_], out.size());
    return;
  }
  for (const Pane& pane : panes_) {
    if (position >= pane.position && position + out.size() <= pane.position + pane.size) {
      std::memcpy(out.data(), &pane.bytes[position - pane.position], out.size());
      return;
    }
  }
  Pane& pane = panes_[reads_++ % panes_.size()];
  if (out.size() >= kPaneSize) {
    file_->read(position, out);
    return;
  }
  const u64 size = std::min<u64>(kPaneSize, position_ + size_ - position);
  pane.size = 0;  // In case the read fails.
  file_->read(position, std::span(pane.bytes).first(size));
  pane.position = position;
  pane.size = size;
  std::memcpy(out.data(), pane.bytes.data(), out.size());
}

}  // namespace bp5
