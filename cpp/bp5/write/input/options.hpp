#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "bp5/base/bytes.hpp"
#include "bp5/base/limits.hpp"
#include "bp5/base/storage_traits.hpp"

namespace bp5 {

class Transport;
class Profile;
class StepStream;
class Team;

enum class WriteMode : u8 { replace, create, append };

/// docs/tuning.md describes them.
enum class Aggregation : u8 {
  everyone_writes,
  everyone_writes_serial,
  two_level_shm,
  data_size_based
};

enum class Merging : u8 { none, rank, node };

/// The same on every rank. docs/options.md lists them for users.
struct WriteOptions {
  WriteMode mode = WriteMode::replace;
  u64 subfiles = 0;  ///< 0 chooses by the file system and the aggregation.
  /// How many steps an append keeps. Negative counts from the end: -1 keeps all.
  std::optional<std::int64_t> keep_steps;
  /// Whether an append holds attributes to their earlier types, for which it must read them.
  bool load_attrs = true;
  bool durable = false;
  bool checksums = true;
  bool stats = true;
  /// For compression. 0 shares the processors among the ranks of a node.
  std::size_t threads = 0;
  Aggregation aggregation = Aggregation::everyone_writes;
  u64 aggregators = 0;       ///< Of `two_level_shm`. Each node has at least one.
  u64 shm_size = 16 * kMiB;  ///< Of each aggregator's segment.
  u64 alignment = 0;         ///< Large blocks of at least this size start on a multiple of it.
  u64 stripe_count = 0;
  u64 stripe_size = 0;
  StorageChoice storage;
  Merging merging = Merging::none;
  u64 merge_limit = 64 * kMiB;
  bool flatten_steps = false;            ///< Whether a new dataset asks to be shown as one step.
  std::shared_ptr<Transport> transport;  ///< Writes the subfiles in place of the file system.
  std::shared_ptr<Profile> profile;
  /// Collective. If it is set, the steps go to what it returns, and the options for files must
  /// have their defaults.
  std::function<std::shared_ptr<StepStream>(const std::string& path, Team&)> open_stream;
};

}  // namespace bp5
