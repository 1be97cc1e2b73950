#include "bp5/storage/file_window.hpp"

#include "bp5/base/limits.hpp"

namespace bp5 {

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
  constexpr u64 kBytesWorthOneRead = 4 * kKiB;
  if ((reads_ + 1) * kBytesWorthOneRead >= size_) load();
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
