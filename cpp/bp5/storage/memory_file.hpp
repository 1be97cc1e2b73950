#pragma once

#include <algorithm>

#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// Bytes that stand in for a file.
class MemoryFile final : public ReadFile {
 public:
  using ReadFile::ReadFile;

  u64 size() const override { return bytes.size(); }
  bool is_replaced() const override { return false; }

  std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
    const ByteSpan rest = ByteSpan(bytes).subspan(std::min<u64>(position, bytes.size()));
    return std::ranges::copy(rest.first(std::min(rest.size(), out.size())), out.begin()).out -
           out.begin();
  }

  Bytes bytes;
};

}  // namespace bp5
