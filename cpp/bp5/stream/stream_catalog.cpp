#include "bp5/stream/stream_catalog.hpp"

#include <numeric>

#include "bp5/format/marker.hpp"

namespace bp5 {
namespace {

/// A request costs a round trip, and no disk wants it aligned.
constexpr StorageTraits kStreamTraits{StorageKind::network, 16 * kKiB, 16 * kMiB, 1, 4};

/// The data of one of the writer's ranks in one step.
class RankData final : public ReadFile {
 public:
  /// Borrows `subscription`.
  RankData(std::string path, Subscription& subscription, u64 step, std::size_t rank, u64 size)
      : ReadFile(std::move(path)),
        subscription_(&subscription),
        step_(step),
        rank_(rank),
        size_(size) {}

  u64 size() const override { return size_; }
  bool is_replaced() const override { return false; }

  std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
    // ADIOS2 checks no range, and 2.10 cannot send 2 GiB at once.
    out = out.first(std::min<u64>({out.size(), size_ - std::min(position, size_), 1024 * kMiB}));
    if (!out.empty()) subscription_->read(step_, rank_, position, out);
    return std::ssize(out);
  }

 private:
  Subscription* subscription_;
  u64 step_;
  std::size_t rank_;
  u64 size_;
};

/// As in md.0.
Bytes step_block_of(const sst::StepMessage& message) {
  Bytes block(sizeof(u64));
  for (const auto* part : {&message.records, &message.attributes}) {
    for (const Bytes& record : *part) put<u64>(block, record.size());
  }
  block.resize(table_size(message.records.size()));
  for (const auto* part : {&message.records, &message.attributes}) {
    for (const Bytes& record : *part) append(block, record);
  }
  store<u64>(block.data(), block.size() - sizeof(u64));
  return block;
}

}  // namespace

StreamCatalog::StreamCatalog(const std::string& path, std::shared_ptr<Team> team, double timeout)
    : Catalog(kStreamTraits),
      path_(path),
      team_(std::move(team)),
      subscription_(path, *team_, timeout),
      formats_file_(path),
      formats_(formats_file_),
      steps_file_(path) {}

int StreamCatalog::creator_minor() const {
  return subscription_.writer().dialect == sst::Dialect::adios_2_10 ? 10 : 12;
}

std::vector<sst::StepMessage> StreamCatalog::exchange(double timeout) {
  std::vector<sst::StepMessage> messages;
  const Bytes packed = team_->run({
      .activity = "waiting for a step of a stream",
      .contribute =
          [&] {
            subscription_.hold(std::nullopt);
            return Bytes();
          },
      .decide =
          [&](const Messages&) {
            if (const auto step = std::exchange(unreleased_, {})) subscription_.release(*step);
            messages = subscription_.next(timeout);
            Bytes out;
            for (std::size_t i = 0; i < messages.size() && team_->size() > 1; ++i) {
              pack_message(messages[i], out);
            }
            return out;
          },
  });
  for (Cursor cursor(message_region(packed)); !team_->is_root() && !cursor.done();) {
    messages.push_back(std::get<sst::StepMessage>(unpack_message("timestepMetadata", cursor)));
  }
  return messages;
}

std::optional<u64> StreamCatalog::advance(double timeout) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended_) return std::nullopt;
    step_.reset();
    earlier_attributes_.clear();
  }
  take_in(exchange(timeout));
  subscription_.hold(unreleased_);
  return unreleased_;
}

void StreamCatalog::take_in(std::vector<sst::StepMessage> messages) {
  const std::scoped_lock lock(mutex_);
  has_ended_ = messages.empty() || messages.back().records.empty();
  unreleased_ = has_ended_ ? std::nullopt : std::optional(messages.back().step);
  std::vector<Bytes> of_discarded;
  for (sst::StepMessage& message : messages) {
    for (const Format& format : message.formats) {
      if (known_formats_.insert(format.id).second) encode_format(format, formats_file_.bytes);
    }
    if (message.records.empty()) {
      std::ranges::move(message.attributes, std::back_inserter(of_discarded));
    }
  }
  earlier_attributes_ = attributes_of(of_discarded);
  if (!has_ended_) load(messages.back());
}

void StreamCatalog::load(const sst::StepMessage& message) {
  const u64 ranks = subscription_.writer().ranks.size();
  if (message.records.size() != ranks || message.step < step_count_ ||
      message.step > kMaxExtent / ranks) {
    fail(Fault::damaged, path_, ": step ", message.step, " is out of order, or of other ranks");
  }
  const Bytes block = step_block_of(message);
  const IndexHeader header{.column_major = !subscription_.writer().is_row_major};
  // Each step has subfiles of its own, so no cache can take one for another.
  WriterMap map{.subfiles = Extents(ranks)};
  std::iota(map.subfiles.begin(), map.subfiles.end(), message.step * ranks);
  const StepRecord record{.size = block.size(), .pieces = Extents(ranks)};
  step_count_ = message.step + 1;
  step_.emplace(StepContext{header, message.step, map, record}, steps_file_, formats_, traits(),
                block);
  if (subscription_.is_writer_bp5()) step_->take_as_bp5s();
}

std::vector<Attribute> StreamCatalog::attributes_of(const std::vector<Bytes>& records) {
  std::vector<Attribute> all;
  for (const Bytes& bytes : records) {
    const Region record(bytes, path_);
    if (bytes.empty() || !known_formats_.contains(Record::format_of(record))) continue;
    const auto format = formats_.find(Record::format_of(record), false, record);
    std::ranges::move(decode_marked_attributes(formats_.description_of(*format, record), record),
                      std::back_inserter(all));
  }
  return all;
}

Bp5Step& StreamCatalog::held(std::size_t step) {
  if (!step_ || step + 1 != step_count_) fail_released(path_, step);
  return *step_;
}

std::size_t StreamCatalog::first_step() {
  const std::scoped_lock lock(mutex_);
  return step_count_ - (step_ ? 1 : 0);
}

std::size_t StreamCatalog::step_count() {
  const std::scoped_lock lock(mutex_);
  return step_count_;
}

Names StreamCatalog::names(std::size_t step) {
  const std::scoped_lock lock(mutex_);
  return std::make_shared<const std::vector<std::string>>(held(step).names());
}

std::optional<StoredArray> StreamCatalog::find(std::size_t step, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  return held(step).find(name);
}

std::vector<Attribute> StreamCatalog::attributes_set_in(std::size_t step) {
  const std::scoped_lock lock(mutex_);
  std::vector<Attribute> all = earlier_attributes_;
  std::ranges::move(held(step).attributes(), std::back_inserter(all));
  return all;
}

std::unique_ptr<ReadFile> StreamCatalog::open_subfile(u64 number) {
  const u64 ranks = subscription_.writer().ranks.size();
  const u64 step = number / ranks;
  const std::scoped_lock lock(mutex_);
  return std::make_unique<RankData>(path_, subscription_, step, number % ranks,
                                    held(step).stream_size(number % ranks));
}

std::vector<Attribute> StreamCatalog::closing_attributes() {
  const std::scoped_lock lock(mutex_);
  return has_ended_ ? earlier_attributes_ : std::vector<Attribute>();
}

bool StreamCatalog::was_closed() {
  const std::scoped_lock lock(mutex_);
  return has_ended_;
}

}  // namespace bp5
