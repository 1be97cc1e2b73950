#include "bp5/catalog/bp5_catalog.hpp"

#include <functional>

namespace bp5 {
namespace {

/// Whether md.0 begins with a step that bp5 wrote.
bool begins_with_own_step(const ReadFile& steps_file) {
  const u64 size = steps_file.size();
  const FileWindow window(steps_file, 0, size);
  if (size < 8) return false;
  const auto rest = window.region().get<u64>(0, "step size");
  return rest <= size - 8 && ends_in_trailer(window.region().part(0, rest + 8, "step"));
}

}  // namespace

Bp5Catalog::Bp5Catalog(Directory directory, DatasetFiles files, ByteSpan snapshot)
    : Catalog(directory.traits),
      directory_(std::move(directory)),
      index_file_(std::move(files.index)),
      formats_(directory_, *index_file_) {
  if (snapshot.empty()) {
    take_in_opened(files);
    set_fingerprint(take_fingerprint());
    return;
  }
  Cursor cursor(message_region(snapshot));
  header_ = cursor.get<IndexHeader>("header");
  set_fingerprint(cursor.get<Fingerprint>("fingerprint"));
  take_in(cursor.sized("index").as<Bytes>());
  loss_ = cursor.sized("loss").as<std::string>();
  formats_.preload(cursor.sized("formats").as<Bytes>());
}

Bytes Bp5Catalog::snapshot() {
  const std::scoped_lock lock(mutex_);
  Bytes records(index_.length_with(index_.steps().size()) - kIndexHeaderSize);
  index_file_->read(kIndexHeaderSize, records);
  Bytes out;
  put<IndexHeader>(out, header_);
  put<Fingerprint>(out, last_);
  put_sized(out, records);
  put_sized(out, bytes_of(loss_));
  put_sized(out, records.empty() ? Bytes() : formats_.file().read_rest());
  return out;
}

void Bp5Catalog::take_in_opened(DatasetFiles& files) {
  steps_file_ = std::move(files.steps);
  opened_steps_file_ = steps_file_.get();
  steps_file_size_ = files.steps_size;
  formats_.preload(std::move(files.formats_start));
  const ByteSpan index = files.index_start;
  if (index.size() < kIndexHeaderSize || index.size() != files.index_size) return read_index();
  header_ = decode_index_header(Region(index.first(kIndexHeaderSize), index_file_->path()));
  take_in(index.subspan(kIndexHeaderSize));
  const bool is_whole = steps_file_ && steps_file_size_ == steps_end();
  if (!header_.active && loss_.empty() && !is_whole) look_for_loss(index.size());
}

void Bp5Catalog::read_index() {
  loss_.clear();
  if (const u64 size = index_file_->size(); size < kIndexHeaderSize) {
    // ADIOS2 leaves the index empty until its first step is done.
    header_.active = true;
    if (!directory_.has(kStepsFile)) return;
    const auto steps = directory_.open_part(kStepsFile);
    if (size > 0 ? steps->size() > 0 : begins_with_own_step(*steps)) {
      loss_ = concat(index_file_->path(), " is cut short: it has only ", size, " bytes");
    }
    return;
  }
  // The header comes first: if it says closed, the records that are read next are all there are.
  Bytes bytes(kIndexHeaderSize);
  index_file_->read(0, bytes);
  header_ = decode_index_header(Region(bytes, index_file_->path()));
  const u64 known = index_.length_with(index_.steps().size());
  bytes = index_file_->read_rest(known);
  take_in(bytes);
  if (!header_.active && loss_.empty()) look_for_loss(known + bytes.size());
}

void Bp5Catalog::take_in(ByteSpan records) {
  try {
    index_.extend(Region(records, index_file_->path(), index_.length_with(index_.steps().size())));
  } catch (const Error& error) {
    loss_ = error.what();
  }
}

u64 Bp5Catalog::steps_end() const {
  const auto& steps = index_.steps();
  return steps.empty() ? 0 : steps.back().record.position + steps.back().record.size;
}

/// A writer that closed left no bytes beyond its last step.
void Bp5Catalog::look_for_loss(u64 index_size) {
  const auto& steps = index_.steps();
  if (!directory_.has(kStepsFile) || steps_file().size() <= steps_end()) return;
  std::array<std::byte, 1> active{};
  index_file_->read(kActiveOffset, active);
  if (active[0] != std::byte{0} || index_file_->size() != index_size) return;  // It was reopened.
  loss_ = concat(index_file_->path(), " is damaged or cut short: it lists ", steps.size(),
                 " steps, but ", kStepsFile, " holds more");
}

std::size_t Bp5Catalog::indexed_steps() const {
  const std::size_t count = index_.steps().size();
  const bool ends_in_closing = count > 0 && index_.map_of(count - 1).aggregators == kClosingMark;
  return count - (ends_in_closing && loss_.empty() ? 1 : 0);
}

std::size_t Bp5Catalog::step_count() {
  const std::scoped_lock lock(mutex_);
  return indexed_steps() + (loss_.empty() ? 0 : 1);
}

const ReadFile& Bp5Catalog::steps_file() {
  if (!steps_file_) {
    steps_file_ = directory_.open_own_part(kStepsFile, *index_file_);
    opened_steps_file_ = steps_file_.get();
  }
  return *steps_file_;
}

std::unique_ptr<ReadFile> Bp5Catalog::open_subfile(u64 number) {
  return directory_.open_own_part(subfile_name(number), *index_file_);
}

bool Bp5Catalog::is_stored(const StepRecord& record) {
  const auto is_within_file = [&] {
    return record.position <= steps_file_size_ && record.size <= steps_file_size_ - record.position;
  };
  const ReadFile& file = steps_file();
  if (!is_within_file()) steps_file_size_ = file.size();
  return is_within_file();
}

/// Leaves out the closing step, which appending replaces.
Fingerprint Bp5Catalog::take_fingerprint() {
  try {
    for (std::size_t step = indexed_steps(); step-- > 0;) {
      const StepRecord& record = index_.steps()[step].record;
      const WriterMap& map = index_.map_of(step);
      const u64 table = table_size(map.subfiles.size());
      if (!is_stored(record) || record.size <= table) continue;
      const bool has_trailer = map.aggregators == 0 && record.size >= kTrailerSize;
      const u64 offset = has_trailer ? record.size - kTrailerSize : table;
      return Fingerprint::take(steps_file(), record.position + offset, record.size - offset);
    }
  } catch (const Error& error) {
    if (!error.is_damage()) throw;  // Damage is reported for the steps that it touches.
  }
  return {};
}

void Bp5Catalog::set_fingerprint(const Fingerprint& last) {
  last_ = last;
  const auto generation = static_cast<u32>(last.value >> 32U);
  if (generation >= kLeastRandomGeneration) known_generations_.insert(generation);
}

Fingerprint Bp5Catalog::fingerprint() {
  const std::scoped_lock lock(mutex_);
  return last_;
}

void Bp5Catalog::require_locked(const Fingerprint& fingerprint) {
  if (fingerprint.size > 0) require_in(steps_file(), fingerprint);
}

void Bp5Catalog::require_in(const ReadFile& steps, const Fingerprint& fingerprint) const {
  // There, asking for the size is what gets past this node's cache.
  const bool is_cut =
      directory_.traits.kind == StorageKind::nfs && steps.size() < fingerprint.end();
  if (is_cut || !fingerprint.is_in(steps)) fail_rewritten(directory_.path);
}

void Bp5Catalog::require(const Fingerprint& fingerprint) {
  if (fingerprint.size == 0) return;
  // Without the lock, a read of values need not wait for a thread that decodes metadata.
  const ReadFile* file = opened_steps_file_;
  if (file == nullptr) {
    const std::scoped_lock lock(mutex_);
    file = &steps_file();
  }
  require_in(*file, fingerprint);
}

/// A step of a known generation vouches for itself, so it stays readable if later ones are cut.
void Bp5Catalog::confirm(Bp5Step& step) {
  if (!step.is_unconfirmed()) return;
  const u32 generation = step.trailer().value_or(Trailer()).generation;
  if (!known_generations_.contains(generation)) {
    require_locked(last_);
    if (generation >= kLeastRandomGeneration) known_generations_.insert(generation);
  } else if (!step.is_held_whole()) {
    require_locked(step.fingerprint().value_or(last_));
  }
  step.confirm();
}

template <class Question>
auto Bp5Catalog::ask(std::size_t step, const Question& question, Fingerprint* unchecked) {
  try {
    Bp5Step& loaded = load(step);
    auto answer = question(loaded);
    if (unchecked != nullptr && !loaded.trailer()) {
      *unchecked = last_;
    } else {
      confirm(loaded);
    }
    return answer;
  } catch (const Error& error) {
    if (error.fault() != Fault::io) require_locked(last_);  // That would be the cause to name.
    throw;
  }
}

Bp5Step& Bp5Catalog::load(std::size_t step) {
  if (Bp5Step* const known = recent_.find(step)) return *known;
  if (step >= index_.steps().size()) {
    fail(Fault::damaged, "step ", step, " and any later ones are lost: ", loss_);
  }
  const StepRecord& record = index_.steps()[step].record;
  const ReadFile& file = steps_file();
  if (!is_stored(record)) {
    fail(Fault::damaged, file.path(), " is cut short, or ", kIndexFile, " is damaged: step ", step,
         " has ", record.size, " bytes from byte ", record.position, ", but the file ends at ",
         steps_file_size_);
  }
  const StepContext context{header_, step, index_.map_of(step), record};
  auto decoded =
      std::make_unique<Bp5Step>(context, file, formats_, directory_.traits, fetched_.of(step));
  return recent_.add(step, std::move(decoded), record.size);
}

std::size_t Bp5Catalog::fetch_ahead(ExtentSpan steps) {
  if (!directory_.traits.is_far()) return steps.size();
  const std::scoped_lock lock(mutex_);
  const auto locate = [&](u64 step) -> std::optional<ByteRange> {
    if (step >= index_.steps().size() || recent_.find(step) != nullptr) return std::nullopt;
    const StepRecord& record = index_.steps()[step].record;
    if (!is_stored(record)) return std::nullopt;
    return ByteRange{0, record.position, record.size};
  };
  return fetched_.fetch(steps, traits(), locate, [&](std::span<const ReadRange> ranges) {
    steps_file().read_many(ranges, traits().in_flight);
    require_locked(last_);
  });
}

Names Bp5Catalog::names(std::size_t step) {
  const std::scoped_lock lock(mutex_);
  Bytes signature = ask(step, std::mem_fn(&Bp5Step::signature));
  if (signature != names_signature_) {
    names_ =
        std::make_shared<const std::vector<std::string>>(ask(step, std::mem_fn(&Bp5Step::names)));
    names_signature_ = std::move(signature);
  }
  return names_;
}

std::optional<StoredArray> Bp5Catalog::look_up(std::size_t step, std::string_view name,
                                               Fingerprint* unchecked) {
  const std::scoped_lock lock(mutex_);
  const auto question = [&](Bp5Step& loaded) {
    std::optional<StoredArray> array = loaded.find(name);
    if (array) array->fingerprint = loaded.fingerprint().value_or(last_);
    return array;
  };
  return ask(step, question, unchecked);
}

std::optional<StoredArray> Bp5Catalog::find(std::size_t step, std::string_view name) {
  return look_up(step, name, nullptr);
}

std::optional<StoredArray> Bp5Catalog::find_unchecked(std::size_t step, std::string_view name,
                                                      Fingerprint& unchecked) {
  return look_up(step, name, &unchecked);
}

std::vector<Attribute> Bp5Catalog::attributes_set_in(std::size_t step) {
  const std::scoped_lock lock(mutex_);
  return ask(step, std::mem_fn(&Bp5Step::attributes));
}

bool Bp5Catalog::is_in_index_file(std::size_t step) const {
  Bytes records;
  encode_map(index_.map_of(step), records);
  encode_step_record(index_.steps()[step].record, records);
  return text_of(index_file_->read_rest(index_.length_with(step))).starts_with(text_of(records));
}

std::vector<Attribute> Bp5Catalog::closing_attributes() {
  const std::scoped_lock lock(mutex_);
  if (indexed_steps() == index_.steps().size()) return {};
  try {
    return ask(indexed_steps(), std::mem_fn(&Bp5Step::attributes));
  } catch (const Error& error) {
    if (!error.is_damage() || is_in_index_file(indexed_steps())) throw;
    require_locked(last_);
    fail(Fault::damaged, directory_.path, " was appended to after it was opened, which moved ",
         "its last attributes: refresh the reader");
  }
}

void Bp5Catalog::take_in_new_steps() {
  const std::size_t known = index_.steps().size();
  read_index();
  if (indexed_steps() == known && last_.size > 0) return;
  const Fingerprint newest = take_fingerprint();
  if (last_.size > 0 && !last_.is_in(steps_file())) {  // A restart came in between.
    index_.truncate(known);
    loss_ = "they were cut";
    fail_rewritten(directory_.path);
  }
  if (newest.end() > last_.end()) set_fingerprint(newest);
}

WriterState Bp5Catalog::refresh() {
  const std::scoped_lock lock(mutex_);
  directory_.require_same_dataset(*index_file_);
  require_locked(last_);
  if (index_file_->size() < index_.length_with(indexed_steps()) && indexed_steps() > 0) {
    fail_rewritten(directory_.path);
  }
  // The lock is tested first, so that a step committed just before the writer died is found.
  const LockState before = index_file_->lock_state();
  // An appending writer replaces the closing step and its formats, and a snapshot may hold the
  // formats of a step that was never committed.
  if (indexed_steps() < index_.steps().size() || formats_.is_preloaded()) {
    formats_ = FormatTable(directory_, *index_file_);
  }
  formats_.drop_window();
  index_.truncate(indexed_steps());
  recent_.clear();
  fetched_ = {};
  if (directory_.traits.kind == StorageKind::nfs) {
    steps_file_size_ = 0;
    ++revision_;
  }
  take_in_new_steps();
  if (!header_.active) return WriterState::closed;
  if (before == LockState::held || index_file_->lock_state() == LockState::held) {
    lock_was_seen_ = true;
    return WriterState::alive;
  }
  // Some file systems keep locks within a machine, so a free lock on another one proves nothing.
  const bool lock_would_show = lock_was_seen_ || header_.lock_host == this_host();
  const bool is_dead = before == LockState::free && header_.lock_host != 0 && lock_would_show;
  return is_dead ? WriterState::dead : WriterState::unknown;
}

}  // namespace bp5
