#include "bp5/write/journal/resume.hpp"

#include <set>

#include "bp5/catalog/bp5_catalog.hpp"

namespace bp5 {
namespace {

using SubfileSizes = std::map<u64, u64>;

/// The least position at which a step's writers begin, in each subfile.
SubfileSizes first_positions(const Index& index, std::size_t step) {
  SubfileSizes positions;
  const std::vector<u64>& subfiles = index.map_of(step).subfiles;
  for (std::size_t writer = 0; writer < subfiles.size(); ++writer) {
    const u64 position = index.steps()[step].record.pieces_of(writer)[0];
    u64& least = positions.try_emplace(subfiles[writer], position).first->second;
    least = std::min(least, position);
  }
  return positions;
}

class ResumeFinder {
 public:
  explicit ResumeFinder(const Directory& directory) : directory_(&directory), catalog_(directory) {
    for (const std::string& name : directory.file_system->list(directory.path)) {
      const std::optional<u64> number = subfile_number(name);
      if (number && *number < kMaxWriters)
        on_disk_[*number] = directory.open(name, OpenMode::read)->size();
    }
    point_.header = catalog_.header();
  }

  ResumePoint find(std::optional<std::int64_t> keep_steps) && {
    choose_steps(keep_steps);
    point_.sizes_with_closing = point_.sizes;
    if (point_.step_count > 0) point_.map = catalog_.index().map_of(point_.step_count - 1);
    if (point_.step_count == catalog_.indexed_steps()) take_closing_step(keep_steps.has_value());
    choose_subfile_sizes();
    take_formats();
    return std::move(point_);
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    fail(Fault::damaged, "cannot append to a damaged dataset: ", cause, "; `bp5 repair` cuts ",
         directory_->path, " back to its last whole step");
  }

  template <class... Parts>
  void warn(const Parts&... parts) {
    point_.warning += concat(point_.warning.empty() ? "" : "; ", parts...);
  }

  u64 size_of_file(std::string_view name) const {
    return directory_->has(name) ? directory_->open(name, OpenMode::read)->size() : 0;
  }

  void choose_steps(std::optional<std::int64_t> keep_steps) {
    const auto indexed = static_cast<std::int64_t>(catalog_.indexed_steps());
    const std::int64_t wanted = keep_steps.value_or(-1);
    if (!catalog_.loss().empty() && (wanted < 0 || wanted > indexed)) refuse(catalog_.loss());
    // To a reader that may be ADIOS2's first step in the making, but a writer would erase them all.
    if (wanted != 0 && size_of_file(kIndexFile) == 0 && size_of_file(kStepsFile) > 0)
      refuse(concat(directory_->path_of(kIndexFile), " is empty, but ", kStepsFile, " is not"));
    const std::int64_t asked = wanted < 0 ? indexed + 1 + wanted : wanted;
    const u64 kept = std::clamp<std::int64_t>(asked, 0, indexed);
    if (asked > indexed || (asked < 0 && indexed > 0)) {
      warn("keep_steps is ", wanted, ", but ", directory_->path, " has only ", indexed,
           indexed == 1 ? " step" : " steps", ", so the next one is step ", kept);
    }
    std::string cause;
    for (point_.step_count = kept; point_.step_count > 0; --point_.step_count) {
      try {
        point_.sizes = sizes_through(point_.step_count - 1);
        data_ends_ = data_ends(point_.step_count - 1);
        break;
      } catch (const Error& error) {
        if (!error.is_damage()) throw;
        // A power loss can take the latest bytes of a dataset that is open, but not a whole file.
        if (!point_.header.active || lacks_files(point_.step_count - 1)) refuse(error.what());
        point_.sizes = {};
        cause = error.what();
      }
    }
    if (point_.step_count < kept) {
      warn("a crash has damaged the last ", kept - point_.step_count, " of ", kept,
           " steps, so they are dropped: ", cause);
    }
  }

  bool lacks_files(std::size_t step) const {
    const auto is_missing = [&](u64 subfile) { return !on_disk_.contains(subfile); };
    return !directory_->has(kStepsFile) || !directory_->has(kFormatsFile) ||
           std::ranges::any_of(catalog_.index().map_of(step).subfiles, is_missing);
  }

  MetadataSizes sizes_through(std::size_t step) {
    const std::optional<Trailer> trailer = catalog_.load(step).trailer();
    const u64 complete = catalog_.formats().complete_length();
    if (trailer && trailer->formats_size > complete) {
      fail(Fault::damaged, directory_->path_of(kFormatsFile), " is damaged or cut short");
    }
    const Index::Step& indexed = catalog_.index().steps()[step];
    return {indexed.end, indexed.record.position + indexed.record.size,
            trailer ? trailer->formats_size : complete};
  }

  /// Where the data of the steps up to `step` end, in the subfiles of that step.
  SubfileSizes data_ends(std::size_t step) {
    SubfileSizes ends = first_positions(catalog_.index(), step);
    Bp5Step& loaded = catalog_.load(step);
    const auto require = [&](u64 subfile, u64 end) {
      if (const auto found = on_disk_.find(subfile);
          end > (found == on_disk_.end() ? 0 : found->second)) {
        fail(Fault::damaged, directory_->path_of(subfile_name(subfile)),
             " is missing or too short for step ", step);
      }
    };
    // ADIOS2 rounds its positions up, to where the file may not reach.
    if (loaded.trailer()) {
      for (const auto& [subfile, end] : ends) require(subfile, end);
    }
    for (const std::string& name : loaded.names()) {
      const StoredArray array = loaded.find(name).value();
      for (const Place& place : array.places) {
        if (place.position == kNoLocation) continue;
        require(place.subfile, place.end());
        ends[place.subfile] = std::max(ends[place.subfile], place.end());
      }
    }
    return ends;
  }

  void take_closing_step(bool may_drop) {
    if (point_.step_count == catalog_.index().steps().size()) return;
    try {
      point_.closing_attributes = catalog_.closing_attributes();
      point_.sizes_with_closing = sizes_through(point_.step_count);
    } catch (const Error& error) {
      if (!error.is_damage()) throw;
      if (!may_drop && !point_.header.active) refuse(error.what());
      warn("the attributes set after the last step are damaged: ", error.what());
    }
  }

  /// Null if the step cannot be decoded.
  const Bp5Step* try_load(std::size_t step) {
    try {
      return &catalog_.load(step);
    } catch (const Error& error) {
      if (error.fault() == Fault::io) throw;
      return nullptr;
    }
  }

  void choose_subfile_sizes() {
    const Index& index = catalog_.index();
    std::set<u64> in_use;
    for (std::size_t step = 0; step < point_.step_count; ++step) {
      if (step > 0 && index.steps()[step].map == index.steps()[step - 1].map) continue;
      in_use.insert(index.map_of(step).subfiles.begin(), index.map_of(step).subfiles.end());
    }
    // bp5's steps say exactly where their data end. ADIOS2's are cut as it cuts them: where a
    // dropped step begins.
    SubfileSizes cuts;
    if (point_.step_count > 0 && catalog_.load(point_.step_count - 1).trailer()) cuts = data_ends_;
    for (std::size_t step = point_.step_count; step < index.steps().size(); ++step) {
      for (const auto& [subfile, position] : first_positions(index, step)) {
        if (!in_use.contains(subfile) || cuts.contains(subfile) || !try_load(step)) continue;
        cuts[subfile] = std::max(position, data_ends_[subfile]);
      }
    }
    for (const auto& [subfile, size] : on_disk_) {
      point_.subfile_sizes.resize(subfile + 1);
      if (!in_use.contains(subfile)) continue;
      point_.subfile_sizes[subfile] = cuts.contains(subfile) ? std::min(size, cuts[subfile]) : size;
    }
  }

  void take_formats() {
    if (point_.sizes.formats == 0) return;
    FormatTable& table = catalog_.formats();
    const std::string path = directory_->path_of(kFormatsFile);
    std::set<std::string> names;
    for (const FormatId& id : table.ids_within(point_.sizes.formats)) {
      point_.formats[id] = table.matches_id(id);
      const auto format = table.find(id, false, Region({}, path));
      if (!format->layout) continue;
      if (format->layout->body_offset() != RecordBuilder::kBodyOffset) {
        fail(Fault::unsupported, "cannot append to ", directory_->path,
             ", which has the layout of ADIOS2 2.8: convert it with `bp5 convert` first");
      }
      for (const RecordField& field : format->layout->fields()) {
        if (names.insert(field.variable.name).second) point_.variables.push_back(field.variable);
      }
    }
  }

  const Directory* directory_;
  Bp5Catalog catalog_;
  SubfileSizes on_disk_;
  SubfileSizes data_ends_;
  ResumePoint point_;
};

}  // namespace

ResumePoint find_resume_point(const Directory& directory, std::optional<std::int64_t> keep_steps) {
  return ResumeFinder(directory).find(keep_steps);
}

}  // namespace bp5
