#include "bp5/format/record.hpp"

#include <algorithm>

#include "bp5/base/limits.hpp"

namespace bp5 {
namespace {

// Offsets in an array's structure. The frame sizes and then min/max follow, if there are any.
enum ArraySlot : u64 {
  kDims = 0,
  kBlockCount = 8,
  kCountLength = 16,
  kShape = 24,
  kCount = 32,
  kOffset = 40,
  kLocation = 48,
  kOptional = 56,
};

u64 minmax_slot(const Variable& variable) { return kOptional + (variable.framed ? 8 : 0); }

void encode_entry(RecordBuilder& record, u64 at, const Variable& variable, const Entry& entry) {
  if (variable.dtype == DType::string) {
    record.point_to_text(at, entry.value);
    return;
  }
  if (is_value(variable.kind)) {
    record.set_bytes(at, bytes_of(entry.value));
    return;
  }
  const auto point = [&](u64 slot, const Extents& column) {
    record.point_to_array(at + slot, std::as_bytes(std::span(column)));
  };
  record.set(at + kDims, entry.ndim);
  record.set(at + kBlockCount, entry.locations.size());
  record.set(at + kCountLength, entry.counts.size());
  point(kShape, entry.shape);
  point(kCount, entry.counts);
  point(kOffset, entry.starts);
  if (entry.locations.empty()) {  // ADIOS2 looks at the first block even if there is none.
    record.point_to_zeros(at + kCount, 8 * entry.ndim);
    if (variable.kind == Kind::global) record.point_to_zeros(at + kOffset, 8 * entry.ndim);
  }
  point(kLocation, entry.locations);
  if (variable.framed) point(kOptional, entry.frame_sizes);
  if (variable.has_minmax) record.point_to_array(at + minmax_slot(variable), entry.minmax);
}

}  // namespace

Bytes RecordEncoder::encode(std::span<const RecordItem> items, u64 stream_size,
                            std::vector<Format>& new_formats) {
  std::vector<u64> serials(items.size());
  std::ranges::transform(items, serials.begin(), &RecordItem::serial);
  auto found = plans_.find(serials);
  if (found == plans_.end()) {
    std::vector<RecordField> fields;
    fields.reserve(items.size());
    for (const RecordItem& item : items) fields.push_back({*item.variable});
    const Description description = describe_record(fields);
    new_formats.push_back(make_format(description));
    Plan plan{new_formats.back().id, description.structures[0].size};
    for (const RecordField& field : fields) plan.offsets.push_back(field.offset);
    found = plans_.emplace(std::move(serials), std::move(plan)).first;
  }
  const Plan& plan = found->second;

  RecordBuilder record(plan.id, plan.fixed_size);
  std::vector<u64> bitmap(divide_up(items.size(), 64));
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].is_present) bitmap[i / 64] |= u64{1} << (i % 64);
  }
  record.set(0, bitmap.size());
  record.point_to_array(8, std::as_bytes(std::span(bitmap)));
  record.set(16, stream_size);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].entry == nullptr) continue;
    encode_entry(record, plan.offsets[i], *items[i].variable, *items[i].entry);
  }
  return std::move(record).finish();
}

Record::Record(const RecordLayout& layout, const Region& bytes)
    : layout_(&layout),
      body_(bytes.from(layout.body_offset(), "record")),
      bitmap_(follow(body_, 8, body_.get<u64>(0, "BitFieldCount"), 8, "BitField")) {}

void Record::read_head(std::size_t field, Entry& entry) const {
  const auto& [variable, offset] = layout_->fields()[field];
  const u64 at = offset;
  if (variable.dtype == DType::string) {
    entry.value = follow_text(body_, at, variable.name);
  } else if (is_value(variable.kind)) {
    entry.value.resize(variable.item_size);
    body_.copy(at, std::as_writable_bytes(std::span(entry.value)), variable.name);
  } else {
    entry.ndim = body_.get<u64>(at + kDims, "Dims");
    if (entry.ndim == 0 || entry.ndim > kMaxDims) {
      reject(field, "has ", entry.ndim, " dimensions; the limit is ", kMaxDims);
    }
    entry.shape.clear();
    if (variable.kind != Kind::local) {
      follow(body_, at + kShape, entry.ndim, 8, "Shape").append_to(entry.shape);
    }
  }
}

bool Record::is_one_block_of(std::size_t field, ExtentSpan count) const {
  const u64 at = layout_->fields()[field].offset;
  if (body_.get<u64>(at + kBlockCount, "BlockCount") != 1) return false;
  Cursor stored(follow(body_, at + kCount, count.size(), 8, "Count"));
  for (const u64 extent : count) {
    if (stored.get<u64>("Count") != extent) return false;
  }
  return true;
}

void Record::append_blocks(std::size_t field, Entry& entry) const {
  const auto& [variable, offset] = layout_->fields()[field];
  const u64 at = offset;
  const auto blocks = body_.get<u64>(at + kBlockCount, "BlockCount");
  const auto length = body_.get<u64>(at + kCountLength, "DBCount");
  if (blocks > body_.size() || length != blocks * entry.ndim) {
    reject(field, "has ", blocks, " blocks of ", entry.ndim, " dimensions but ", length,
           " extents");
  }
  follow(body_, at + kCount, length, 8, "Count").append_to(entry.counts);
  if (variable.kind == Kind::global) {
    follow(body_, at + kOffset, length, 8, "Offset").append_to(entry.starts);
  }
  follow(body_, at + kLocation, blocks, 8, "DataBlockLocation").append_to(entry.locations);
  if (variable.framed) {
    follow(body_, at + kOptional, blocks, 8, "DataBlockSize").append_to(entry.frame_sizes);
  }
  if (const u64 slot = at + minmax_slot(variable);
      variable.has_minmax && is_ordered(variable.dtype) && body_.get<u64>(slot, "MinMax") != 0) {
    follow(body_, slot, blocks, u64{2} * variable.item_size, "MinMax").append_to(entry.minmax);
  }
}

}  // namespace bp5
