#include "bp5/catalog/bp5_step.hpp"

#include <set>
#include <unordered_set>

namespace bp5 {
namespace {

void reverse_tuples(Extents& tuples, std::size_t ndim) {
  for (std::size_t at = 0; at < tuples.size(); at += ndim) {
    std::ranges::reverse(std::span(tuples).subspan(at, ndim));
  }
}

}  // namespace

Bp5Step::Bp5Step(const StepContext& context, const ReadFile& steps_file, FormatTable& formats,
                 const StorageTraits& traits, ByteSpan fetched)
    : number_(context.number),
      column_major_(context.header.column_major),
      subfiles_(context.map.subfiles),
      record_(context.record),
      formats_(&formats),
      window_(steps_file, record_.position, record_.size, traits, fetched),
      block_(decode_step_block(context, window_.region())) {}

std::optional<Fingerprint> Bp5Step::fingerprint() const {
  if (!block_.trailer) return std::nullopt;
  return Fingerprint{record_.position + record_.size - kTrailerSize, kTrailerSize, block_.identity};
}

bool Bp5Step::is_held_whole() const {
  return block_.trailer && window_.is_loaded() &&
         identity_in_trailer(window_.region()) == block_.identity;
}

/// What is verified must be what is used, so it is read once and kept.
void Bp5Step::load_verified() {
  window_.load();
  const Region whole = window_.region();
  const auto rebase = [&](Region& part) {
    part = whole.part(part.position() - whole.position(), part.size(), "record");
  };
  rebase(block_.all_records);
  std::ranges::for_each(block_.records, rebase);
  block_.verify_records();
}

const Bp5Step::Writer& Bp5Step::writer_at(std::size_t number) {
  if (writers_.empty() && block_.trailer) load_verified();
  writers_.reserve(writer_count());
  while (writers_.size() <= number) {
    const Region& bytes = block_.records[writers_.size()];
    auto format = formats_->find(Record::format_of(bytes), block_.trailer.has_value(), bytes);
    if (!format->layout) bytes.reject(0, "this record's format holds no variables");
    const Record record(*format->layout, bytes);
    writers_.push_back({std::move(format), record});
  }
  return writers_[number];
}

Bytes Bp5Step::signature() {
  std::set<std::string> distinct;
  for (std::size_t writer = 0; writer < writer_count(); ++writer) {
    auto presence = writer_at(writer).record.bitmap().as<std::string>();
    presence += text_of(Record::format_of(block_.records[writer]));
    distinct.insert(std::move(presence));
  }
  Bytes all;
  for (const std::string& presence : distinct) put_sized(all, bytes_of(presence));
  return all;
}

std::vector<std::string> Bp5Step::names() {
  std::vector<std::string> names;
  std::unordered_set<std::string_view> seen;
  const Writer* previous = nullptr;
  for (std::size_t number = 0; number < writer_count(); ++number) {
    const Writer& writer = writer_at(number);
    const bool is_repeat =
        previous != nullptr && previous->format == writer.format &&
        previous->record.bitmap().as<Bytes>() == writer.record.bitmap().as<Bytes>();
    previous = &writer;
    if (is_repeat) continue;
    const std::vector<RecordField>& fields = writer.record.layout().fields();
    for (std::size_t field = 0; field < fields.size(); ++field) {
      const std::string& name = fields[field].variable.name;
      if (writer.record.has(field) && seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

std::optional<StoredArray> Bp5Step::find(std::string_view name) {
  std::optional<StoredArray> array;
  const RecordLayout* layout = nullptr;
  std::optional<std::size_t> field;
  Entry entry;
  for (std::size_t writer = 0; writer < writer_count(); ++writer) {
    const Record& record = writer_at(writer).record;
    if (layout != &record.layout()) {
      layout = &record.layout();
      field = layout->find(name);
    }
    if (!field || !record.has(*field)) continue;
    const Variable& variable = layout->fields()[*field].variable;
    if (!array) array = {.variable = variable, .step = number_};
    const Variable& first = array->variable;
    if (variable.kind != first.kind || variable.dtype != first.dtype ||
        variable.item_size != first.item_size) {
      record.reject(*field, "has another type in writer ", writer, " than in an earlier one");
    }
    if (is_value(variable.kind)) {
      add_value(writer, *field, entry, *array);
    } else {
      add_blocks(writer, *field, entry, *array);
    }
    if (variable.kind == Kind::scalar) break;
  }
  if (!array) return array;
  if (!is_value(array->variable.kind)) arrange(*array);
  if (const DType type = array->variable.dtype;
      type == DType::uint8 || type == DType::float32 || type == DType::long_double) {
    array->marker = marker_for(type, marker_text(kVariableMarkerPrefix, array->variable));
    if (is_foreign(array->marker)) array->minmax.clear();
  }
  array->may_be_lossy = array->variable.framed &&
                        (!is_bp5s_ || !marker_text(kLossyMarkerPrefix, array->variable).empty());
  if (const Variable& variable = array->variable; variable.dtype == DType::structure) {
    const Region& origin = block_.all_records;
    const auto format = formats_->find(variable.struct_format, false, origin);
    array->members =
        decode_members(formats_->description_of(*format, origin), variable.item_size, origin);
  }
  return array;
}

void Bp5Step::add_value(std::size_t writer, std::size_t field, Entry& entry, StoredArray& array) {
  writers_[writer].record.read_head(field, entry);
  const bool is_local = array.variable.kind == Kind::local_value;
  const std::size_t count = is_local ? writer_count() : 1;
  const std::size_t index = is_local ? writer : 0;
  if (is_local) {
    array.ndim = 1;
    array.shape = {count};
  }
  if (array.variable.dtype == DType::string) {
    array.strings.resize(count);
    array.strings[index] = entry.value;
  } else {
    array.numbers.resize(count * entry.value.size());
    std::ranges::copy(bytes_of(entry.value), &array.numbers[index * entry.value.size()]);
  }
}

void Bp5Step::add_blocks(std::size_t writer, std::size_t field, Entry& entry, StoredArray& array) {
  const Record& record = writers_[writer].record;
  const Variable& variable = record.layout().fields()[field].variable;
  record.read_head(field, entry);
  if (array.ndim == 0) {
    array.ndim = entry.ndim;
    array.shape = entry.shape;
  }
  if (entry.ndim != array.ndim) record.reject(field, "has other dimensions in writer ", writer);
  array.writers_disagree |= entry.shape != array.shape;

  entry.clear_blocks();
  record.append_blocks(field, entry);
  const u64 subfile = subfiles_[writer];
  Checksumming checksumming;
  if (const auto& trailer = block_.trailer) {
    checksumming = {trailer->tile_size, checksum_seed(trailer->generation, number_, subfile)};
  }
  if (array.places.empty()) array.places.reserve(entry.locations.size());
  for (std::size_t block = 0; block < entry.locations.size(); ++block) {
    const ExtentSpan count = ExtentSpan(entry.counts).subspan(block * array.ndim, array.ndim);
    const std::optional<u64> plain_size = checked_bytes(count, variable.item_size);
    if (!plain_size)
      record.reject(field, "has a block of the impossible shape ", format_tuple(count));
    Place place{subfile, kNoLocation, *plain_size, checksumming, variable.framed};
    place.writer = static_cast<u32>(writer);
    if (const u64 location = entry.locations[block]; location != kNoLocation && *plain_size > 0) {
      if (variable.framed) place.size = entry.frame_sizes[block];
      const std::optional<u64> position = record_.locate(writer, location);
      if (!position || place.size > kMaxExtent) record.reject(field, "has a block beyond any file");
      place.position = *position;
    }
    array.places.push_back(place);
  }
  array.counts.insert(array.counts.end(), entry.counts.begin(), entry.counts.end());
  array.starts.insert(array.starts.end(), entry.starts.begin(), entry.starts.end());
  append(array.minmax, entry.minmax);
}

/// Puts the blocks of all writers in row-major terms, and joined ones behind each other.
void Bp5Step::arrange(StoredArray& array) const {
  const auto reject = [&](const auto&... cause) {
    block_.all_records.reject(0, array.title(), cause...);
  };
  array.starts.resize(array.counts.size());
  if (array.minmax.size() != u64{2} * array.variable.item_size * array.places.size()) {
    array.minmax.clear();
  }
  array.only_nan_is_marked = is_bp5s_;
  if (column_major_) {
    for (Extents* tuples : {&array.shape, &array.starts, &array.counts}) {
      reverse_tuples(*tuples, array.ndim);
    }
  }
  if (array.variable.kind == Kind::joined && !array.join_blocks()) {
    reject(" is joined along no axis");
  }
  if (!checked_bytes(array.shape, array.variable.item_size)) {
    reject(" has the impossible shape ", format_tuple(array.shape));
  }
  if (std::ranges::any_of(array.starts, [](u64 start) { return start > kMaxExtent; })) {
    reject(" has a block at an impossible place");
  }
}

std::string_view Bp5Step::marker_text(std::string_view prefix, const Variable& variable) {
  if (!is_bp5s_) return {};
  if (!markers_) {
    std::vector<Attribute> all = attributes();
    markers_.emplace();
    for (Attribute& attribute : all) {
      if (attribute.name.starts_with(kOwnPrefix) && !attribute.strings.empty()) {
        markers_->emplace(std::move(attribute.name), std::move(attribute.strings[0]));
      }
    }
  }
  if (markers_->empty()) return {};
  const auto found = markers_->find(std::string(prefix) + variable.name);
  return found == markers_->end() ? std::string_view() : found->second;
}

std::vector<Attribute> Bp5Step::attributes() {
  std::vector<Attribute> all;
  for (const Region& stored : block_.attributes) {
    const auto bytes = stored.as<Bytes>();
    const Region record(bytes, stored.file(), stored.position());
    const auto format =
        formats_->find(Record::format_of(record), block_.trailer.has_value(), record);
    for (Attribute& attribute :
         decode_marked_attributes(formats_->description_of(*format, record), record)) {
      all.push_back(std::move(attribute));
    }
  }
  return all;
}

}  // namespace bp5
