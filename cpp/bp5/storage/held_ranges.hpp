#pragma once

#include <algorithm>

#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// A file of which some ranges have been fetched already. Reads within one of them take no request.
class HeldRanges final : public ReadFile {
 public:
  struct Range {
    u64 position = 0;
    ByteSpan bytes;
  };

  /// Borrows `file` and the bytes.
  HeldRanges(const ReadFile& file, std::vector<Range> ranges)
      : ReadFile(file.path()), file_(&file), ranges_(std::move(ranges)) {}

  u64 size() const override { return file_->size(); }
  bool is_replaced() const override { return file_->is_replaced(); }

  std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
    for (const auto& [start, bytes] : ranges_) {
      if (position < start || position + out.size() > start + bytes.size()) continue;
      std::ranges::copy(bytes.subspan(position - start, out.size()), out.begin());
      return std::ssize(out);
    }
    return file_->read_some(position, out);
  }

 private:
  const ReadFile* file_;
  std::vector<Range> ranges_;
};

}  // namespace bp5
