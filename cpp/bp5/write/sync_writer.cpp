#include "bp5/write/sync_writer.hpp"

#include <random>

#include "bp5/write/journal/journal.hpp"
#include "bp5/write/journal/profile_file.hpp"
#include "bp5/write/transport/shm_transport.hpp"
#include "bp5/write/transport/subfile_assignment.hpp"

namespace bp5 {
namespace {

std::string describe_request(const Directory& directory, const WriteOptions& options) {
  return concat(
      directory.path, " with mode ", std::string_view("wxa").at(static_cast<int>(options.mode)),
      ", subfiles=", options.subfiles, ", keep_steps=", options.keep_steps.value_or(-1),
      ", durable=", options.durable, ", checksums=", options.checksums, ", stats=", options.stats,
      ", aggregation=", static_cast<int>(options.aggregation),
      ", aggregators=", options.aggregators, ", merge_blocks=", static_cast<int>(options.merging),
      ", merge_limit=", options.merge_limit, ", shm_size=", options.shm_size,
      ", transport=", options.transport != nullptr, ", profile=", options.profile != nullptr);
}

void check_options(const WriteOptions& options, ExtentSpan nodes) {
  for (const auto& [name, count] :
       {std::pair("subfiles", options.subfiles), std::pair("aggregators", options.aggregators)}) {
    if (count <= nodes.size()) continue;
    fail(Fault::bad_value, name, " is ", count, ", but cannot exceed the number of ranks, ",
         nodes.size());
  }
  if (options.aggregation != Aggregation::two_level_shm) return;
  Extents members(nodes.size());
  for (const u64 group : assign_aggregators(nodes, options.aggregators)) ++members[group];
  ShmTransport::check_size(options.shm_size, std::ranges::max(members));
}

}  // namespace

SyncWriter::SyncWriter(const Directory& directory, std::shared_ptr<Team> team,
                       const WriteOptions& options)
    : directory_(directory), team_(std::move(team)), options_(options) {
  const Profiling profiling(options_.profile.get());
  const Timed timed(Activity::metadata);
  try {
    if (options_.open_stream) stream_ = options_.open_stream(directory_.path, *team_);
    const RunSettings settings = open();
    data_writer_.emplace(directory_, *team_, options_, settings, *variables_, log_.get(), stream_);
  } catch (const std::exception&) {
    abandon();
    throw;
  }
}

void SyncWriter::use_storage(const StorageTraits& traits) {
  directory_.traits = traits;
  // Only a sync tells there whether a write has failed, and shows it to other nodes in order.
  options_.durable |= traits.kind == StorageKind::nfs;
}

RunSettings SyncWriter::open() {
  const Bytes reply = team_->run({
      .activity = "opening a dataset for writing",
      .contribute = [&] { return copy_of(bytes_of(describe_request(directory_, options_))); },
      .decide = [&](const Messages& requests) { return open_on_root(requests); },
  });
  Cursor cursor(message_region(reply));
  const auto settings = cursor.get<RunSettings>("settings");
  if (auto warning = cursor.sized("warning").as<std::string>(); !warning.empty())
    warnings_.push_back(std::move(warning));
  step_ = settings.first_step;
  use_storage(settings.traits.shared_by(team_->ranks_on_node()));
  std::vector<Attribute> closing;
  if (const Region encoded = cursor.sized("attributes"); encoded.size() > 0)
    closing = decode_marked_attributes(attribute_description(), encoded);
  if (options_.load_attrs && (step_ > 0 || !closing.empty()))
    earlier_ = std::make_shared<EarlierAttributes>(directory_, step_, std::move(closing));
  VariableTable& variables = variables_.emplace(options_.stats, settings.column_major);
  while (!cursor.done()) variables.learn(decode_definition(cursor));
  variables.end_step(true);
  node_merger_.emplace(variables);
  root_merger_.emplace(variables);
  return settings;
}

Bytes SyncWriter::open_on_root(const Messages& requests) {
  for (std::size_t rank = 1; rank < requests.size(); ++rank) {
    if (requests[rank] == requests[0]) continue;
    fail(Fault::mismatch, "rank 0 opens ", text_of(requests[0]), ", but rank ", rank, " opens ",
         text_of(requests[rank]));
  }
  check_options(options_, team_->nodes());
  StorageTraits found = directory_.file_system->traits(directory_.path);
  if (options_.stripe_size > 0) found = StorageTraits::of(found.kind, options_.stripe_size);
  use_storage(options_.storage.applied_to(found));
  log_ = stream_;
  if (!log_) log_ = std::make_shared<Journal>(directory_, options_);
  const ResumePoint& state = log_->state();
  if ((options_.stripe_count > 0 || options_.stripe_size > 0) &&
      !directory_.file_system->set_striping(directory_.path, options_.stripe_count,
                                            options_.stripe_size)) {
    warnings_.emplace_back("stripe_count and stripe_size set no striping here: that needs Lustre");
  }
  std::random_device random;
  RunSettings settings{
      options_.subfiles, state.step_count,          u64{random()} << 32U | random(),
      state.generation,  state.header.column_major, directory_.traits};
  if (stream_) settings.subfile_count = team_->size();
  if (settings.subfile_count == 0) {
    settings.subfile_count =
        default_subfile_count(team_->nodes(), settings.traits.is_far(), options_);
  }
  log_->use_subfiles(settings.subfile_count);
  Bytes reply;
  bp5::put<RunSettings>(reply, settings);
  put_sized(reply, bytes_of(state.warning));
  put_sized(reply, encode_marked_attributes(state.closing_attributes));
  for (const Variable& variable : state.variables)
    encode_definition(inherited_definition(variable), reply);
  return reply;
}

std::vector<std::string> SyncWriter::warnings() {
  if (stream_) std::ranges::move(stream_->take_warnings(), std::back_inserter(warnings_));
  return std::exchange(warnings_, {});
}

std::vector<Attribute> SyncWriter::earlier_attributes() {
  if (!earlier_) return {};
  phase_.require_open();
  return earlier_->all();
}

void SyncWriter::begin_step() {
  phase_.require_no_step();
  if (!fatal_.empty()) fail(Fault::aborted, "no more steps can be written: ", fatal_);
  data_writer_->begin_step(step_);
  phase_.is_in_step = true;
}

bool SyncWriter::is_quick(const Put& put) const {
  if (put.input.source) return false;
  if (put.kind == Kind::scalar || !data_writer_) return true;
  return !put.compressor && !put.lender && data_writer_->is_quick(put.input.stored_size());
}

bool SyncWriter::put(const Put& put) {
  phase_.require_step();
  if (step_failure_) std::rethrow_exception(step_failure_);
  if (put.kind == Kind::local_value && put.shape.empty()) {
    const std::array<u64, 2> place{team_->size(), team_->rank()};
    Put element = put;
    element.shape = ExtentSpan(place).first(1);
    element.start = ExtentSpan(place).last(1);
    return this->put(element);
  }
  const Profiling profiling(options_.profile.get());
  const Timed timed(Activity::metadata);
  Slot& slot = variables_->admit(put);
  try {
    if (put.input.dtype == DType::string) {
      slot.entry.value = put.text;
    } else if (is_value(slot.variable().kind)) {
      slot.entry.value.resize(size_of(put.input.dtype));
      put.input.load(0, 1, std::as_writable_bytes(std::span(slot.entry.value)).data());
    } else if (put.kind == Kind::local_value) {
      Put one{.input = put.input, .start = put.start};
      one.input.view.ndim = one.input.view.lengths[0] = 1;
      data_writer_->add(slot, one);
    } else {
      data_writer_->add(slot, put);
    }
  } catch (const std::exception&) {
    step_failure_ = std::current_exception();
    throw;
  }
  if (!put.compressor || is_value(put.kind)) return true;
  if (const Codec& codec = *put.compressor->codec; codec.is_lossy)
    attributes_.set_own(lossy_marker(slot.variable().name, codec.name));
  return slot.variable().framed;
}

void SyncWriter::resize(const std::string& name, const Extents& shape) {
  phase_.require_step();
  variables_->resize(name, shape);
}

void SyncWriter::set_attribute(Attribute attribute, bool with_step) {
  with_step ? phase_.require_step() : phase_.require_open();
  try {
    if (earlier_) earlier_->check(attribute);
  } catch (const Error& error) {
    if (with_step && error.fault() != Fault::bad_type) step_failure_ = std::current_exception();
    throw;
  }
  attributes_.set(std::move(attribute), with_step);
}

StepMetadata SyncWriter::own_metadata(WriterRecord record) {
  StepMetadata metadata{.definitions = variables_->unagreed(), .attributes = attributes_.all()};
  std::vector<RecordItem> items;
  items.reserve(variables_->in_step().size());
  for (const Slot* slot : variables_->in_step()) {
    items.push_back({slot->serial, &slot->variable(), &slot->entry});
    record.has_local_values |= slot->variable().kind == Kind::local_value;
  }
  sort_items(items);
  record.bytes = encoder_.encode(items, 0, metadata.formats);
  metadata.records.push_back(std::move(record));
  return metadata;
}

Messages SyncWriter::combine_on_node(Messages messages) {
  return {encode_step_metadata(node_merger_->merge(std::move(messages)))};
}

StepMetadata SyncWriter::commit_on_root(Messages messages, bool is_closing) {
  StepMetadata step = root_merger_->finish(std::move(messages), log_->subfile_sizes());
  if (is_closing && step.attributes.empty() && !log_->owes_attributes()) return {};
  for (const Attribute& attribute : step.attributes) attributes_.check_foreign(attribute);
  StepMetadata news{.definitions = std::move(step.definitions)};
  const std::vector<Attribute> attributes = step.attributes;
  log_->commit(std::move(step), is_closing);
  attributes_.commit(attributes);
  return news;
}

void SyncWriter::publish() {
  const auto check = [&] {
    if (step_failure_) std::rethrow_exception(step_failure_);
  };
  data_writer_->place(check);
  const Bytes news = team_->run({
      .activity = kWritingStep,
      .contribute =
          [&] {
            check();
            return encode_step_metadata(own_metadata(data_writer_->finish()));
          },
      .combine = [&](Messages messages) { return combine_on_node(std::move(messages)); },
      .decide =
          [&](Messages messages) {
            Bytes out;
            put_sized(out, encode_step_metadata(commit_on_root(std::move(messages), false)));
            for (const u64 step : stream_ ? stream_->wanted_steps() : Extents())
              bp5::put<u64>(out, step);
            return out;
          },
      .aborts = true,
  });
  Cursor cursor(message_region(news));
  for (const Definition& definition :
       decode_step_metadata(cursor.sized("news").as<Bytes>()).definitions)
    variables_->learn(definition);
  if (stream_) stream_->keep_only(cursor.take(cursor.remaining(), "wanted steps").as<Extents>());
  variables_->end_step(true);
  attributes_.commit(attributes_.all());
  ++step_;
}

void SyncWriter::commit() {
  phase_.require_step();
  phase_.is_in_step = false;
  const Profiling profiling(options_.profile.get());
  const Timed timed(Activity::metadata);
  try {
    publish();
  } catch (const std::exception&) {
    discard_step();
    throw;
  }
}

void SyncWriter::discard_step() {
  step_failure_ = nullptr;
  try {
    data_writer_->roll_back();
  } catch (const std::exception& error) {
    fatal_ = concat("a failed step could not be cleared away: ", error.what());
  }
  encoder_.forget();
  node_merger_->forget();
  root_merger_->forget();
  variables_->end_step(false);
  attributes_.drop_step();
}

void SyncWriter::abort(const std::string& cause) {
  phase_.require_step();
  step_failure_ = std::make_exception_ptr(Error(Fault::aborted, cause));
  try {
    commit();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller has its own.
  }
}

void SyncWriter::close() {
  if (!data_writer_) return;
  try {
    if (phase_.is_in_step) abort("it closed the dataset within the step");
    if (team_->is_broken()) return abandon();
    team_->run({
        .activity = "closing the dataset",
        .contribute =
            [&] {
              data_writer_->close();
              return encode_step_metadata(own_metadata({}));
            },
        .combine = [&](Messages messages) { return combine_on_node(std::move(messages)); },
        .decide =
            [&](Messages messages) {
              if (!fatal_.empty()) log_->roll_back();
              commit_on_root(std::move(messages), true);
              log_->finish();
              return Bytes();
            },
    });
  } catch (const std::exception&) {
    abandon();
    throw;
  }
  release();
  if (options_.profile) store_profiles(directory_, *team_, *options_.profile);
}

void SyncWriter::abandon() {
  try {
    if (log_) log_->abandon();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays as a crash would leave it.
  }
  release();
}

void SyncWriter::release() {
  data_writer_.reset();
  log_.reset();
  warnings_ = warnings();
  stream_.reset();
  phase_ = {.is_open = false};
}

}  // namespace bp5
