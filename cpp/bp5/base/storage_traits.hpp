// What a kind of storage is good at. docs/tuning.md describes the figures.
#pragma once

#include <optional>

#include "bp5/base/bytes.hpp"
#include "bp5/base/fork.hpp"
#include "bp5/base/limits.hpp"

namespace bp5 {

enum class StorageKind : u8 {
  local,
  network,  ///< Each request costs a round trip.
  /// Each node also caches sizes and holds back writes, with their errors, as NFS's and SMB's do.
  nfs,
  remote,  ///< Objects behind a URL or in an archive, which the caller's own code fetches.
};

/// The largest page of any client. Two nodes that write within one page may spoil it.
inline constexpr u64 kLargestPage = 64 * kKiB;
/// What the buffers of one rank's requests in flight may take together.
inline constexpr u64 kBufferedBytes = 32 * kMiB;

struct StorageTraits {
  StorageKind kind = StorageKind::local;
  u64 gap = 8 * kKiB;             ///< Reading this much for nothing costs as much as a request.
  u64 request_size = 256 * kKiB;  ///< Locally, what stays in the processor's cache.
  u64 alignment = 1;              ///< Of a stripe or block, which one node should have to itself.
  u64 in_flight = 1;              ///< Requests that may wait side by side, besides one per thread.

  /// `block_size` is that of the file system, or 0.
  static StorageTraits of(StorageKind kind, u64 block_size = 0);

  bool is_far() const { return kind != StorageKind::local; }
  bool is_remote() const { return kind == StorageKind::remote; }
  /// What the buffers of a read's requests may take. A remote link needs more to stay full.
  u64 read_buffers() const { return is_remote() ? 2 * kBufferedBytes : kBufferedBytes; }
  /// The code that fetches remote objects may need a lock that the forking thread holds.
  ForkPolicy fork_policy() const { return is_remote() ? ForkPolicy::abandon : ForkPolicy::wait; }
  /// For one of so many ranks on a node.
  StorageTraits shared_by(u64 ranks) const;
  /// Where a request that begins at `position` ends at the latest.
  u64 request_end(u64 position) const;
  bool operator==(const StorageTraits&) const = default;
};

/// What the user has set in place of what the file system suggests.
struct StorageChoice {
  std::optional<StorageKind> kind;
  std::optional<u64> gap;
  std::optional<u64> request_size;
  std::optional<u64> alignment;
  std::optional<u64> in_flight;

  StorageTraits applied_to(StorageTraits found) const;
};

/// From the type that Linux's `statfs` gives. One that is not known to be local counts as far.
StorageKind kind_of_file_system(u32 type);

}  // namespace bp5
