#include "bp5/catalog/fetched_steps.hpp"
#include "bp5/catalog/legacy_files.hpp"

namespace bp5 {
namespace {

/// Of a larger step, reading only the parts in use costs less than reading it whole.
constexpr u64 kMostFetchedLocally = 64 * kKiB;

class Bp4Files final : public LegacyFiles {
 public:
  explicit Bp4Files(Directory directory)
      : directory_(std::move(directory)), index_file_(directory_.open_for_reading(kIndexFile)) {
    read_index();
    last_ = take_fingerprint();
  }

  const Dialect& dialect() const override { return header_.dialect; }
  /// The steps that the index has lost count as one damaged step.
  std::size_t step_count() const override { return indexed_steps() + (loss_.empty() ? 0 : 1); }

  std::size_t fetch_ahead(ExtentSpan steps) override {
    const StorageTraits& traits = directory_.traits;
    const auto locate = [&](u64 step) -> std::optional<ByteRange> {
      if (step >= indexed_steps()) return std::nullopt;
      const std::span<const Bp4Row> rows = rows_of(step);
      if (rows.empty() || rows.back().offsets.end > steps_file_size_) return std::nullopt;
      const u64 begin = rows.front().offsets.groups;
      const u64 size = rows.back().offsets.end - begin;
      if (size > kMostFetchedLocally && !traits.is_far()) return std::nullopt;
      return ByteRange{0, begin, size};
    };
    return fetched_.fetch(steps, traits, locate, [&](std::span<const ReadRange> ranges) {
      steps_file().read_many(ranges, traits.in_flight);
    });
  }

  StepEntries entries(std::size_t step, EntryRole role) override {
    StepEntries found;
    for (const Bp4Row& row : rows_of(step)) {
      const IndexOffsets& at = row.offsets;
      found.windows.push_back(role == EntryRole::variable ? window(row, at.variables, at.attributes)
                                                          : window(row, at.attributes, at.end));
      std::ranges::move(decode_index_entries(found.windows.back()->region(), dialect()),
                        std::back_inserter(found.entries));
    }
    return found;
  }

  bool is_column_major(std::size_t step) override {
    // A row may have no process group, and then the dataset's first one tells.
    for (const auto rows : {rows_of(step), std::span<const Bp4Row>(rows_)}) {
      for (const Bp4Row& row : rows) {
        const auto index = window(row, row.offsets.groups, row.offsets.variables);
        index->load();
        const std::vector<ProcessGroup> groups = decode_process_groups(index->region());
        if (!groups.empty()) return groups.front().column_major;
      }
    }
    return false;
  }

  std::unique_ptr<ReadFile> open_subfile(u64 number) const override {
    return directory_.open_own_part(subfile_name(number), *index_file_);
  }

  bool was_closed() const override { return !header_.active; }

  WriterState refresh() override {
    directory_.require_same_dataset(*index_file_);
    if (index_file_->size() < known_size()) fail_rewritten(directory_.path);
    read_index();
    const Fingerprint newest = take_fingerprint();
    require(last_);
    last_ = newest;
    return header_.active ? WriterState::unknown : WriterState::closed;
  }

  Fingerprint fingerprint() const override { return last_; }

  void require(const Fingerprint& fingerprint) const override {
    if (!fingerprint.is_in(*steps_file_)) fail_rewritten(directory_.path);
  }

 private:
  Fingerprint take_fingerprint() const {
    for (std::size_t row = rows_.size(); row-- > 0;) {
      const IndexOffsets& at = rows_[row].offsets;
      if (at.end > steps_file_size_) continue;
      return Fingerprint::take(*steps_file_, at.variables, at.end - at.variables);
    }
    return {};
  }

  std::size_t indexed_steps() const { return rows_.empty() ? 0 : rows_.back().step + 1; }
  u64 known_size() const { return kBp4HeaderSize + kBp4RowSize * rows_.size(); }

  const ReadFile& steps_file() {
    if (!steps_file_) steps_file_ = directory_.open_own_part(kStepsFile, *index_file_);
    return *steps_file_;
  }

  Bp4Header read_header() const {
    Bytes bytes(kBp4HeaderSize);
    index_file_->read(0, bytes);
    return decode_bp4_header(Region(bytes, index_file_->path()));
  }

  void read_index() {
    loss_.clear();
    fetched_ = {};  // A step may gain rows.
    // The header comes first: if it says closed, the rows that are read next are all there are.
    header_ = read_header();
    const Bytes bytes = index_file_->read_rest(known_size());
    const u64 index_size = known_size() + bytes.size();
    steps_file_size_ = steps_file().size();
    try {
      take_in(Region(bytes, index_file_->path(), known_size()));
    } catch (const Error& error) {
      loss_ = error.what();
    }
    if (!header_.active && loss_.empty()) look_for_loss(index_size);
  }

  void take_in(const Region& bytes) {
    for (Cursor cursor(bytes); cursor.remaining() >= kBp4RowSize;) {
      const Region stored = cursor.take(kBp4RowSize, "row");
      const Bp4Row row = decode_bp4_row(stored);
      if (header_.active && row.offsets.end > steps_file_size_) return;
      if (!rows_.empty() &&
          (row.step < rows_.back().step || row.offsets.groups < rows_.back().offsets.end)) {
        stored.reject(0, "a row is out of order");
      }
      if (row.step > rows_.size() + kMaxEmptySteps) {
        stored.reject(0, "step ", row.step, " follows more than ", kMaxEmptySteps, " empty ones");
      }
      rows_.push_back(row);
    }
  }

  /// A writer that closed left no bytes beyond its last row.
  void look_for_loss(u64 index_size) {
    const u64 end = rows_.empty() ? kBp4HeaderSize : rows_.back().offsets.end;
    if (index_size == known_size() && steps_file_size_ <= end) return;
    if (read_header().active || index_file_->size() != index_size) return;  // It was reopened.
    loss_ = concat(index_file_->path(), " is damaged or cut short: it lists ", indexed_steps(),
                   " steps, but ", kStepsFile, " holds more");
  }

  /// An empty step has no row, and one that was flushed has several.
  std::span<const Bp4Row> rows_of(std::size_t step) const {
    if (step >= indexed_steps()) {
      fail(Fault::damaged, "step ", step, " and any later ones are lost: ", loss_);
    }
    return std::ranges::equal_range(rows_, u64{step}, {}, &Bp4Row::step);
  }

  std::unique_ptr<FileWindow> window(const Bp4Row& row, u64 begin, u64 end) {
    if (end > steps_file_size_) {
      fail(Fault::damaged, steps_file().path(), " is cut short, or ", kIndexFile,
           " is damaged: it has ", steps_file_size_, " bytes, but should reach byte ", end);
    }
    ByteSpan fetched = fetched_.of(row.step);
    if (!fetched.empty())
      fetched = fetched.subspan(begin - rows_of(row.step).front().offsets.groups, end - begin);
    return std::make_unique<FileWindow>(steps_file(), begin, end - begin, directory_.traits,
                                        fetched);
  }

  Directory directory_;
  std::unique_ptr<ReadFile> index_file_;
  std::unique_ptr<ReadFile> steps_file_;
  u64 steps_file_size_ = 0;
  Bp4Header header_;
  std::vector<Bp4Row> rows_;
  FetchedSteps fetched_;
  Fingerprint last_;
  std::string loss_;  ///< Why later steps are missing from the index, if they are.
};

}  // namespace

bool is_bp4(const Directory& directory, ByteSpan index_start) {
  if (index_start.size() < kBp4HeaderSize) {
    return directory.has(kStepsFile) && !directory.has(kFormatsFile);
  }
  const std::string path = directory.path_of(kIndexFile);
  return is_bp4_header(Region(index_start.first(kBp4HeaderSize), path));
}

bool is_bp4(const Directory& directory) {
  Bytes header(kBp4HeaderSize);
  header.resize(directory.open_for_reading(kIndexFile)->read_up_to(0, header));
  return is_bp4(directory, header);
}

std::unique_ptr<LegacyFiles> open_bp4(const Directory& directory) {
  return std::make_unique<Bp4Files>(directory);
}

}  // namespace bp5
