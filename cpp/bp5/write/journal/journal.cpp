#include "bp5/write/journal/journal.hpp"

#include <random>
#include <set>

#include "bp5/format/checksums.hpp"
#include "bp5/format/step_block.hpp"
#include "bp5/write/journal/open_dataset.hpp"

namespace bp5 {

Journal::Journal(Directory directory, const WriteOptions& options)
    : directory_(std::move(directory)),
      durable_(options.durable),
      tile_size_(options.checksums ? kTileSize : 0) {
  OpenedDataset opened = open_dataset(directory_, options);
  index_ = std::move(opened.index);
  state_ = std::move(opened.point);
  std::random_device random;
  state_.generation = std::uniform_int_distribution<u32>(kLeastRandomGeneration)(random);
  formats_ = directory_.open(kFormatsFile, OpenMode::create);
  steps_ = directory_.open(kStepsFile, OpenMode::create);
  roll_back();
}

void Journal::use_subfiles(u64 count) {
  state_.subfile_sizes.resize(std::max<u64>(state_.subfile_sizes.size(), count));
}

void Journal::sync_names() const {
  directory_.file_system->sync_directory(directory_.path);
  directory_.file_system->sync_directory(directory_.path_of(".."));
}

void Journal::cut(File& file, u64 size) const {
  if (file.size() <= size) return;
  file.truncate(size);
  if (durable_) file.sync();
}

void Journal::cut_metadata(const MetadataSizes& sizes) {
  // The index goes first, so that it never lists a step whose bytes are gone.
  cut(*index_, sizes.index);
  cut(*steps_, sizes.steps);
  cut(*formats_, sizes.formats);
}

void Journal::cut_subfiles() {
  for (u64 number = 0; number < state_.subfile_sizes.size(); ++number) {
    if (!directory_.has(subfile_name(number))) continue;
    cut(*directory_.open(subfile_name(number), OpenMode::update), state_.subfile_sizes[number]);
  }
}

void Journal::roll_back() {
  cut_metadata(state_.sizes_with_closing);
  cut_subfiles();
}

void Journal::append_to(File& file, u64& size, ByteSpan bytes) const {
  if (bytes.empty()) return;
  file.write(size, bytes);
  if (durable_) file.sync();
  size += bytes.size();
}

Bytes Journal::encode_new_formats(const std::vector<Format>& formats) const {
  Bytes out;
  std::set<FormatId> added;
  for (const Format& format : formats) {
    const auto stored = state_.formats.find(format.id);
    if (stored == state_.formats.end()) {
      if (added.insert(format.id).second) encode_format(format, out);
    } else if (!stored->second) {
      fail(Fault::damaged, formats_->path(),
           " holds a damaged copy of a format that this step needs");
    }
  }
  return out;
}

bool Journal::owes_attributes() const {
  return !state_.closing_attributes.empty() &&
         state_.sizes_with_closing.index == state_.sizes.index;
}

void Journal::commit(StepMetadata step, bool is_closing) {
  for (const Attribute& carried : state_.closing_attributes) {
    if (std::ranges::count(step.attributes, carried.name, &Attribute::name) == 0) {
      step.attributes.push_back(carried);
    }
  }
  if (!step.attributes.empty()) step.formats.push_back(attribute_format());
  const Bytes attributes = encode_marked_attributes(std::move(step.attributes));
  const Bytes formats = encode_new_formats(step.formats);

  WriterMap map{is_closing ? kClosingMark : 0, state_.subfile_sizes.size()};
  StepRecord record{state_.sizes.steps};
  std::vector<Bytes> records;
  for (WriterRecord& writer_record : step.records) {
    map.subfiles.push_back(writer_record.subfile);
    record.pieces.push_back(state_.subfile_sizes[writer_record.subfile]);
    records.push_back(std::move(writer_record.bytes));
  }
  record.size = step_block_size(records, attributes);
  const Trailer trailer{state_.sizes.formats + formats.size(), state_.generation, tile_size_};
  const Bytes block = encode_step_block({state_.header, state_.step_count, map, record}, records,
                                        attributes, trailer);
  Bytes index_records;
  if (map != state_.map) encode_map(map, index_records);
  encode_step_record(record, index_records);

  if (state_.sizes_with_closing.index != state_.sizes.index) {
    state_.sizes_with_closing = state_.sizes;
    cut_metadata(state_.sizes);
  }
  MetadataSizes sizes = state_.sizes;
  append_to(*formats_, sizes.formats, formats);
  append_to(*steps_, sizes.steps, block);
  append_to(*index_, sizes.index, index_records);

  state_.sizes = state_.sizes_with_closing = sizes;
  ++state_.step_count;
  state_.map = std::move(map);
  state_.closing_attributes.clear();
  for (const Format& format : step.formats) state_.formats[format.id] = true;
  for (const WriterRecord& writer_record : step.records) {
    state_.subfile_sizes[writer_record.subfile] =
        std::max(state_.subfile_sizes[writer_record.subfile], writer_record.end);
  }
}

void Journal::finish() {
  // Only a dataset without leftovers may be marked closed.
  cut_metadata(state_.sizes_with_closing);
  formats_->close();
  steps_->close();
  index_->write(kActiveOffset, Bytes(1));
  index_->write(kLockHostOffset, Bytes(sizeof(u64)));
  if (durable_) index_->sync();
  index_->close();
}

}  // namespace bp5
