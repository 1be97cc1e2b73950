#pragma once

#include <cstddef>
#include <cstdint>

namespace bp5 {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kHugePage = 2 * kMiB;

// What bp5 accepts, from callers and from files. docs/guarantees.md lists them for users.
inline constexpr std::size_t kMaxDims = 32;
inline constexpr std::size_t kMaxNameBytes = 65535;
inline constexpr std::uint64_t kMaxWriters = std::uint64_t{1} << 24;  ///< Also subfiles.
inline constexpr std::uint64_t kMaxExtent = std::uint64_t{1} << 62;   ///< Also bytes and offsets.

}  // namespace bp5
