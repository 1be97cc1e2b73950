#include <map>

#include "bp5/catalog/legacy_files.hpp"

namespace bp5 {
namespace {

/// The end of a file, where a footer would be.
FileWindow footer_window(const ReadFile& file) {
  const u64 size = file.size();
  const u64 length = std::min(size, kBp3FooterSize);
  return {file, size - length, length};
}

/// An index of variables or attributes, whose entries each hold the sets of all steps.
class Bp3Index {
 public:
  Bp3Index() = default;

  /// Borrows the bytes of `index`.
  Bp3Index(const Region& index, EntryRole role, const Dialect& dialect)
      : entries_(decode_index_entries(index, dialect)) {
    for (std::size_t entry = 0; entry < entries_.size(); ++entry) {
      // A set that does not tell its step stays with the one before, and fails when it is used.
      u64 step = 0;
      for (Cursor sets(entries_[entry].sets); !sets.done();) {
        const u64 begin = sets.offset();
        if (const auto time = time_index_of(next_set(sets), entries_[entry], role, dialect)) {
          step = std::max(*time, 1U) - 1;  // ADIOS 1 gives attributes the time index 0.
        }
        add(step, {entry, begin, sets.offset()});
        if (role == EntryRole::attribute) break;  // ADIOS 1 repeats them.
      }
    }
  }

  u64 step_count() const { return runs_.empty() ? 0 : runs_.rbegin()->first + 1; }
  u64 used_steps() const { return runs_.size(); }

  std::vector<IndexEntry> entries_in(u64 step) const {
    std::vector<IndexEntry> result;
    const auto found = runs_.find(step);
    if (found == runs_.end()) return result;
    for (const Run& run : found->second) {
      IndexEntry& entry = result.emplace_back(entries_[run.entry]);
      entry.sets = entry.sets.part(run.begin, run.end - run.begin, "blocks");
    }
    return result;
  }

 private:
  /// Sets of one step that follow each other in an entry.
  struct Run {
    std::size_t entry = 0;
    u64 begin = 0;
    u64 end = 0;
  };

  void add(u64 step, const Run& run) {
    std::vector<Run>& runs = runs_[step];
    if (!runs.empty() && runs.back().entry == run.entry && runs.back().end == run.begin) {
      runs.back().end = run.end;
    } else {
      runs.push_back(run);
    }
  }

  std::vector<IndexEntry> entries_;
  std::map<u64, std::vector<Run>> runs_;
};

class Bp3Files final : public LegacyFiles {
 public:
  explicit Bp3Files(Directory location)
      : location_(std::move(location)),
        file_(location_.file_system->open(location_.path, OpenMode::read)),
        footer_(decode_bp3_footer(footer_window(*file_).region())),
        indices_(*file_, footer_.offsets.groups, footer_.offsets.end - footer_.offsets.groups) {
    indices_.load();
    const IndexOffsets& at = footer_.offsets;
    const auto index = [&](u64 begin, u64 end) {
      return indices_.region().part(begin - at.groups, end - begin, "index");
    };
    const auto groups = decode_process_groups(index(at.groups, at.variables));
    variables_ = {index(at.variables, at.attributes), EntryRole::variable, footer_.dialect};
    attributes_ = {index(at.attributes, at.end), EntryRole::attribute, footer_.dialect};
    fingerprint_ = Fingerprint::take(*file_, at.variables, at.end - at.variables);
    column_major_ = !groups.empty() && groups.front().column_major;
    step_count_ = std::max(variables_.step_count(), attributes_.step_count());
    for (const ProcessGroup& group : groups) {
      step_count_ = std::max<u64>(step_count_, group.time_index);
    }
    if (step_count_ > std::max<u64>(groups.size(), variables_.used_steps()) + kMaxEmptySteps) {
      indices_.region().reject(0, "the index has more than ", kMaxEmptySteps, " empty steps");
    }
  }

  const Dialect& dialect() const override { return footer_.dialect; }
  std::size_t step_count() const override { return step_count_; }
  bool is_column_major(std::size_t /*step*/) override { return column_major_; }
  bool was_closed() const override { return true; }
  WriterState refresh() override { return WriterState::closed; }
  Fingerprint fingerprint() const override { return fingerprint_; }

  void require(const Fingerprint& fingerprint) const override {
    if (!fingerprint.is_in(*file_)) fail_rewritten(location_.path);
  }

  StepEntries entries(std::size_t step, EntryRole role) override {
    return {(role == EntryRole::variable ? variables_ : attributes_).entries_in(step)};
  }

  std::unique_ptr<ReadFile> open_subfile(u64 number) const override {
    const std::string& path = location_.path;
    const Directory subfiles{location_.file_system, path + ".dir"};
    auto file = footer_.has_subfiles
                    ? subfiles.open_part(concat(path.substr(path.rfind('/') + 1), ".", number))
                    : location_.file_system->open(path, OpenMode::read);
    location_.require_same_dataset(*file_);
    return file;
  }

 private:
  Directory location_;
  std::unique_ptr<ReadFile> file_;
  Bp3Footer footer_;
  FileWindow indices_;
  Bp3Index variables_;
  Bp3Index attributes_;
  Fingerprint fingerprint_;
  bool column_major_ = false;
  u64 step_count_ = 0;
};

}  // namespace

bool is_bp3(const Directory& location) {
  const auto file = location.file_system->open(location.path, OpenMode::read);
  return is_bp3_footer(footer_window(*file).region());
}

std::unique_ptr<LegacyFiles> open_bp3(const Directory& location) {
  return std::make_unique<Bp3Files>(location);
}

}  // namespace bp5
