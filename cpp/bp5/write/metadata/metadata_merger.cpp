#include "bp5/write/metadata/metadata_merger.hpp"

#include "bp5/write/input/attributes.hpp"

namespace bp5 {
namespace {

/// The records from the first on that can become one.
std::span<const WriterRecord> first_group(std::span<const WriterRecord> records) {
  std::size_t count = 1;
  while (count < records.size() && records[count].subfile == records[0].subfile &&
         !records[count].has_local_values && !records[0].has_local_values) {
    ++count;
  }
  return records.first(count);
}

WriterRecord record_for(std::span<const WriterRecord> group) {
  WriterRecord merged{0, group[0].subfile, 0, group[0].has_local_values};
  for (const WriterRecord& writer_record : group) {
    merged.rank_count += writer_record.rank_count;
    merged.end = std::max(merged.end, writer_record.end);
  }
  return merged;
}

}  // namespace

void MetadataMerger::learn(const Format& format) {
  KnownFormat& known = formats_[format.id];
  if (known.layout) return;
  const Region bytes = message_region(format.description);
  for (const RecordField& field : known.layout.emplace(decode_description(bytes), bytes).fields()) {
    Slot& slot = table_->at(field.variable.name);
    known.tallies.push_back(
        &tallies_.try_emplace(&slot, &slot, slot.variable().kind).first->second);
  }
}

template <class Visit>
void MetadataMerger::for_each_field(const WriterRecord& writer_record, const Visit& visit) {
  const Region bytes = message_region(writer_record.bytes);
  const KnownFormat& known = formats_.at(Record::format_of(bytes));
  const Record record(known.layout.value(), bytes);
  for (std::size_t field = 0; field < known.tallies.size(); ++field) {
    visit(record, field, *known.tallies[field]);
  }
}

StepMetadata MetadataMerger::collect(Messages messages) {
  StepMetadata all;
  std::unordered_map<std::string, std::string_view> attribute_types;
  ++step_;
  in_step_.clear();
  for (Bytes& message : messages) {
    StepMetadata metadata = decode_step_metadata(std::exchange(message, {}));
    for (const Definition& definition : metadata.definitions) table_->learn(definition);
    for (const Format& format : metadata.formats) learn(format);
    for (Attribute& attribute : metadata.attributes) {
      const auto [known, is_new] =
          attribute_types.try_emplace(attribute.name, type_name(attribute));
      require_same_type(attribute, known->second);
      if (is_new) all.attributes.push_back(std::move(attribute));
    }
    for (WriterRecord& writer_record : metadata.records)
      survey(all.records.emplace_back(std::move(writer_record)));
  }
  all.definitions = table_->unagreed();
  return all;
}

void MetadataMerger::survey(const WriterRecord& writer_record) {
  for_each_field(writer_record, [&](const Record& record, std::size_t field, Tally& tally) {
    const Kind kind = tally.kind;
    if (tally.step != step_) {
      tally.step = step_;
      record.read_head(field, tally.entry);
      in_step_.push_back(&tally);
      tally.vacant.reset();
      tally.last_whole = nullptr;
    } else if (!is_value(kind)) {
      record.read_head(field, head_);
      if (head_.shape != tally.entry.shape) {
        fail(Fault::mismatch, "variable '", tally.slot->variable().name, "' has the shape ",
             format_shape(tally.entry.shape), " on one rank, but ", format_shape(head_.shape),
             " on another");
      }
      if (head_.ndim != tally.entry.ndim) {
        fail(Fault::mismatch, "variable '", tally.slot->variable().name, "' is ", tally.entry.ndim,
             "-d on one rank, but ", head_.ndim, "-d on another");
      }
      if (kind == Kind::global && record.is_one_block_of(field, head_.shape) &&
          volume(head_.shape) > 0)
        tally.last_whole = writer_record.bytes.data();
    }
    if (kind == Kind::joined) add_rows(record, field, tally);
  });
}

void MetadataMerger::add_rows(const Record& record, std::size_t field, Tally& tally) {
  const Extents& shape = tally.entry.shape;
  const auto axis = static_cast<std::size_t>(std::ranges::find(shape, kJoinedAxis) - shape.begin());
  if (!tally.vacant) {
    tally.vacant = std::make_unique<Entry>(Entry{.ndim = shape.size(), .shape = shape});
    tally.vacant->shape[axis] = 0;
  }
  head_.ndim = shape.size();
  head_.clear_blocks();
  record.append_blocks(field, head_);
  for (std::size_t at = axis; at < head_.counts.size(); at += head_.ndim) {
    tally.vacant->shape[axis] += head_.counts[at];
  }
}

RecordItem MetadataMerger::item_of(const Tally& tally) const {
  const bool is_present = tally.writer == writer_;
  const Entry* vacant = tally.step == step_ ? tally.vacant.get() : nullptr;
  return {tally.slot->serial, &tally.slot->variable(), is_present ? &tally.entry : vacant,
          is_present};
}

void MetadataMerger::join(std::span<const WriterRecord> records, bool takes_scalars) {
  ++writer_;
  for (const WriterRecord& writer_record : records) {
    for_each_field(writer_record, [&](const Record& record, std::size_t field, Tally& tally) {
      const Kind kind = tally.kind;
      const bool has_later_copy = tally.last_whole != nullptr &&
                                  tally.last_whole != writer_record.bytes.data() &&
                                  record.is_one_block_of(field, tally.entry.shape);
      if (kind == Kind::scalar || has_later_copy) return;
      if (tally.writer != writer_) {
        tally.writer = writer_;
        tally.entry.clear_blocks();
      }
      if (kind == Kind::local_value) {
        record.read_head(field, tally.entry);
      } else {
        record.append_blocks(field, tally.entry);
      }
    });
  }
  if (!takes_scalars) return;
  for (Tally* tally : in_step_) {
    if (tally->kind == Kind::scalar) tally->writer = writer_;
  }
}

/// Reading step by step, ADIOS2 looks for a variable wherever a writer once had it. So a writer's
/// fields keep their places, empty if need be. Since that would make formats grow without end,
/// many empty ones are given up. If one of those is wanted after all, an entry without blocks
/// tells ADIOS2 the new place.
MetadataMerger::Items MetadataMerger::arrange(std::size_t writer) {
  constexpr std::size_t kSpareFields = 32;
  if (fields_.size() <= writer) fields_.resize(writer + 1);
  std::vector<Tally*>& fields = fields_[writer];
  const auto is_empty = [&](const Tally* tally) { return tally->writer != writer_; };
  if (2 * static_cast<std::size_t>(std::ranges::count_if(fields, is_empty)) >
      fields.size() + kSpareFields) {
    std::erase_if(fields, is_empty);
  }
  for (Tally* tally : fields) tally->listed = writer_;

  for (Tally* tally : in_step_) {
    Slot& slot = *tally->slot;
    const Kind kind = tally->kind;
    if (kind != Kind::scalar) {
      if (slot.stored_by.size() <= writer) slot.stored_by.resize(writer + 1, slot.predates_run);
      const bool has_place = tally->listed == writer_ && kind != Kind::local_value;
      if (is_empty(tally) && slot.stored_by[writer] && !has_place) {
        tally->writer = writer_;
        tally->entry.clear_blocks();
        tally->entry.value.assign(slot.variable().item_size, '\0');
      }
      if (!is_empty(tally)) slot.stored_by[writer] = true;
    }
    if (!is_empty(tally) && tally->listed != writer_) fields.push_back(tally);
  }
  Items items;
  items.reserve(fields.size());
  for (const Tally* tally : fields) items.push_back(item_of(*tally));
  return items;
}

StepMetadata MetadataMerger::merge(Messages messages) {
  StepMetadata all = collect(std::move(messages));
  const std::vector<WriterRecord> records = std::exchange(all.records, {});
  for (std::span<const WriterRecord> rest = records; !rest.empty();) {
    const std::span<const WriterRecord> group = first_group(rest);
    rest = rest.subspan(group.size());
    join(group, all.records.empty());
    Items items;
    for (const Tally* tally : in_step_) {
      if (tally->writer == writer_) items.push_back(item_of(*tally));
    }
    sort_items(items);
    all.records.emplace_back(record_for(group)).bytes = encoder_.encode(items, 0, all.formats);
  }
  return all;
}

StepMetadata MetadataMerger::finish(Messages messages, ExtentSpan bases) {
  StepMetadata all = collect(std::move(messages));
  const std::vector<WriterRecord> records = std::exchange(all.records, {});
  const bool is_writer_per_rank = std::ranges::any_of(records, &WriterRecord::has_local_values);
  for (std::span<const WriterRecord> rest = records; !rest.empty();) {
    std::span<const WriterRecord> group = first_group(rest);
    rest = rest.subspan(group.size());
    const WriterRecord merged = record_for(group);
    const u64 base = bases[merged.subfile];
    for (u64 left = is_writer_per_rank ? merged.rank_count : 1; left > 0; --left) {
      join(std::exchange(group, {}), all.records.empty());
      for (Tally* tally : in_step_) {
        if (tally->writer != writer_) continue;
        for (u64& location : tally->entry.locations) location -= std::min(location, base);
      }
      const Items items = arrange(all.records.size());
      const u64 stream_size = std::max(merged.end, base) - base;
      all.records.emplace_back(merged).bytes = encoder_.encode(items, stream_size, all.formats);
    }
  }
  for (const Tally* tally : in_step_) {
    const Definition& definition = tally->slot->definition;
    if (definition.marker == Marker::none) continue;
    const Variable& variable = definition.variable;
    all.attributes.push_back(variable_marker(variable.name, definition.marker));
  }
  return all;
}

}  // namespace bp5
