// Where an existing dataset can be continued. Nothing here changes a file.
#pragma once

#include <map>

#include "bp5/format/attributes.hpp"
#include "bp5/format/index.hpp"
#include "bp5/format/variable.hpp"
#include "bp5/storage/directory.hpp"

namespace bp5 {

/// How long the three metadata files are, with all steps up to some point.
struct MetadataSizes {
  u64 index = kIndexHeaderSize;
  u64 steps = 0;
  u64 formats = 0;
};

struct ResumePoint {
  IndexHeader header;
  u64 step_count = 0;
  u32 generation = 0;  ///< Of the steps to come. `Journal` draws it.
  WriterMap map;       ///< In force at the last step.
  MetadataSizes sizes;
  /// Those of `sizes`, or larger ones if a closing step follows, which the next step replaces.
  MetadataSizes sizes_with_closing;
  std::vector<Attribute> closing_attributes;
  std::vector<u64> subfile_sizes;
  /// The formats within `sizes`, and whether each hashes to its ID.
  std::map<FormatId, bool> formats;
  std::vector<Variable> variables;
  std::string warning;  ///< If other steps are kept than were asked for.
};

/// Reads the index, the formats and the last step that is kept. `keep_steps` is as in
/// `WriteOptions`.
ResumePoint find_resume_point(const Directory& directory, std::optional<std::int64_t> keep_steps);

}  // namespace bp5
