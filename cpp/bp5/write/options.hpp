#pragma once

#include <cstdint>
#include <optional>

#include "bp5/base/bytes.hpp"

namespace bp5 {

enum class WriteMode : u8 { replace, create, append };

/// The same on every rank.
struct WriteOptions {
  WriteMode mode = WriteMode::replace;
  u64 subfiles = 0;  ///< 0 chooses by the file system.
  /// How many steps an append keeps. Negative counts from the end: -1 keeps all.
  std::optional<std::int64_t> keep_steps;
  bool durable = false;
  bool checksums = true;
  bool stats = true;
  std::size_t threads = 0;  ///< For compression. 0 shares the processors among the ranks of a node.
};

}  // namespace bp5
