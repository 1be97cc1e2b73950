#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "bp5/base/profile.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5 {

inline constexpr std::string_view kIndexFile = "md.idx";
inline constexpr std::string_view kStepsFile = "md.0";
inline constexpr std::string_view kFormatsFile = "mmd.0";
inline constexpr std::string_view kProfileFile = "profiling.json";

inline std::string subfile_name(u64 number) { return "data." + std::to_string(number); }

inline std::optional<u64> subfile_number(std::string_view name) {
  if (!name.starts_with("data.")) return std::nullopt;
  u64 number = 0;
  std::from_chars(name.data() + 5, name.data() + name.size(), number);
  return subfile_name(number) == name ? std::optional(number) : std::nullopt;
}

/// Where a dataset lies. The file system must outlive everything that is opened from it.
struct Directory {
  FileSystem* file_system = nullptr;
  std::string path;
  StorageTraits traits{};

  std::string path_of(std::string_view name) const { return path + "/" + std::string(name); }
  bool has(std::string_view name) const {
    return file_system->kind(path_of(name)) != PathKind::missing;
  }
  /// Looks twice on far storage, where a node may remember a name as missing.
  std::unique_ptr<File> open(std::string_view name, OpenMode mode) const;
  std::unique_ptr<ReadFile> open_for_reading(std::string_view name) const;
  /// Opens a file that the dataset must have: its absence is damage.
  std::unique_ptr<ReadFile> open_part(std::string_view name) const;
  /// The same, for a reader that has `index` open and must not get the file of a later dataset.
  std::unique_ptr<ReadFile> open_own_part(std::string_view name, const ReadFile& index) const;
  /// Throws `Fault::damaged` unless `index` still is the dataset's.
  void require_same_dataset(const ReadFile& index) const;
};

/// Stands for this machine in `IndexHeader::lock_host`. Never 0.
u64 this_host();

}  // namespace bp5
