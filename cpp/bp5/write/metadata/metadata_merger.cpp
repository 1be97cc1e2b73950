#include "bp5/write/metadata/metadata_merger.hpp"

#include "bp5/write/input/attributes.hpp"

namespace bp5 {
namespace {

/// The parts from the first on that can share a record.
std::span<const Part> first_group(std::span<const Part> parts) {
  std::size_t count = 1;
  while (count < parts.size() && parts[count].subfile == parts[0].subfile &&
         !parts[count].has_local_values && !parts[0].has_local_values) {
    ++count;
  }
  return parts.first(count);
}

Part part_for(std::span<const Part> group) {
  Part merged{0, group[0].subfile, 0, group[0].has_local_values};
  for (const Part& part : group) {
    merged.rank_count += part.rank_count;
    merged.end = std::max(merged.end, part.end);
  }
  return merged;
}

}  // namespace

void Merger::learn(const Format& format) {
  KnownFormat& known = formats_[format.id];
  if (known.layout) return;
  const Region bytes = message_region(format.description);
  for (const RecordField& field : known.layout.emplace(decode_description(bytes), bytes).fields()) {
    Slot& slot = table_->at(field.variable.name);
    known.tallies.push_back(&tallies_.try_emplace(&slot, &slot).first->second);
  }
}

template <class Visit>
void Merger::for_each_field(const Part& part, const Visit& visit) {
  const Region bytes = message_region(part.record);
  const KnownFormat& known = formats_.at(Record::format_of(bytes));
  const Record record(known.layout.value(), bytes);
  for (std::size_t field = 0; field < known.tallies.size(); ++field) {
    visit(record, field, *known.tallies[field]);
  }
}

Parcel Merger::collect(Messages messages) {
  Parcel all;
  std::unordered_map<std::string, std::string_view> attribute_types;
  ++step_;
  in_step_.clear();
  for (Bytes& message : messages) {
    Parcel parcel = decode_parcel(std::exchange(message, {}));
    for (const Definition& definition : parcel.definitions) table_->learn(definition);
    for (const Format& format : parcel.formats) learn(format);
    for (Attribute& attribute : parcel.attributes) {
      const auto [known, is_new] =
          attribute_types.try_emplace(attribute.name, type_name(attribute));
      require_same_type(attribute, known->second);
      if (is_new) all.attributes.push_back(std::move(attribute));
    }
    for (Part& part : parcel.parts) survey(all.parts.emplace_back(std::move(part)));
  }
  all.definitions = table_->unagreed();
  return all;
}

void Merger::survey(const Part& part) {
  for_each_field(part, [&](const Record& record, std::size_t field, Tally& tally) {
    if (tally.step != step_) {
      tally.step = step_;
      record.read_head(field, tally.entry);
      in_step_.push_back(&tally);
      tally.vacant.reset();
    } else if (!tally.entry.shape.empty()) {
      record.read_head(field, head_);
      if (head_.shape != tally.entry.shape) {
        fail(Fault::mismatch, "variable '", tally.slot->variable().name, "' has the shape ",
             format_shape(tally.entry.shape), " on one rank, but ", format_shape(head_.shape),
             " on another");
      }
    }
    if (tally.slot->variable().kind == Kind::joined) add_rows(record, field, tally);
  });
}

void Merger::add_rows(const Record& record, std::size_t field, Tally& tally) {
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

RecordItem Merger::item_of(const Tally& tally) const {
  const bool is_present = tally.writer == writer_;
  const Entry* vacant = tally.step == step_ ? tally.vacant.get() : nullptr;
  return {tally.slot->serial, &tally.slot->variable(), is_present ? &tally.entry : vacant,
          is_present};
}

void Merger::join(std::span<const Part> parts, bool takes_scalars) {
  ++writer_;
  for (const Part& part : parts) {
    for_each_field(part, [&](const Record& record, std::size_t field, Tally& tally) {
      const Kind kind = tally.slot->variable().kind;
      if (kind == Kind::scalar) return;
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
    if (tally->slot->variable().kind == Kind::scalar) tally->writer = writer_;
  }
}

/// Reading step by step, ADIOS2 looks for a variable wherever a writer once had it. So a writer's
/// fields keep their places, empty if need be. Since that would make formats grow without end,
/// many empty ones are given up. If one of those is wanted after all, an entry without blocks
/// tells ADIOS2 the new place.
Merger::Items Merger::arrange(std::size_t writer) {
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
    const Kind kind = slot.variable().kind;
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

Parcel Merger::merge(Messages messages) {
  Parcel all = collect(std::move(messages));
  const std::vector<Part> parts = std::exchange(all.parts, {});
  for (std::span<const Part> rest = parts; !rest.empty();) {
    const std::span<const Part> group = first_group(rest);
    rest = rest.subspan(group.size());
    join(group, all.parts.empty());
    Items items;
    for (const Tally* tally : in_step_) {
      if (tally->writer == writer_) items.push_back(item_of(*tally));
    }
    sort_items(items);
    all.parts.emplace_back(part_for(group)).record = encoder_.encode(items, 0, all.formats);
  }
  return all;
}

Parcel Merger::finish(Messages messages, ExtentSpan bases) {
  Parcel all = collect(std::move(messages));
  const std::vector<Part> parts = std::exchange(all.parts, {});
  const bool is_writer_per_rank = std::ranges::any_of(parts, &Part::has_local_values);
  for (std::span<const Part> rest = parts; !rest.empty();) {
    std::span<const Part> group = first_group(rest);
    rest = rest.subspan(group.size());
    const Part merged = part_for(group);
    const u64 base = bases[merged.subfile];
    for (u64 left = is_writer_per_rank ? merged.rank_count : 1; left > 0; --left) {
      join(std::exchange(group, {}), all.parts.empty());
      for (Tally* tally : in_step_) {
        if (tally->writer != writer_) continue;
        for (u64& location : tally->entry.locations) location -= std::min(location, base);
      }
      const Items items = arrange(all.parts.size());
      const u64 stream_size = std::max(merged.end, base) - base;
      all.parts.emplace_back(merged).record = encoder_.encode(items, stream_size, all.formats);
    }
  }
  for (const Tally* tally : in_step_) {
    const Definition& definition = tally->slot->definition;
    if (definition.marker == Marker::none) continue;
    const Variable& variable = definition.variable;
    all.attributes.push_back(variable_marker(variable.name, variable.dtype, definition.marker));
  }
  return all;
}

}  // namespace bp5
