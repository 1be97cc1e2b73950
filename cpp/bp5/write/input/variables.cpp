#include "bp5/write/input/variables.hpp"

#include <algorithm>

namespace bp5 {
namespace {

std::string describe(Kind kind, std::size_t ndim) {
  if (kind == Kind::scalar) return "a scalar";
  if (kind == Kind::local_value) return "a local value";
  return concat("a ", ndim > 0 ? concat(ndim, "-d ") : "", name_of(kind), " array");
}

std::string describe(const Definition& definition) {
  return concat(describe(definition.kind, definition.ndim), " of ",
                name_of(definition.variable.dtype, definition.marker),
                definition.variable.framed ? ", compressed" : "");
}

void check_put(const Put& put) {
  const auto refuse = [&](const auto&... cause) {
    fail(Fault::bad_value, "variable '", put.name, "': ", cause...);
  };
  if (put.input.dtype == DType::string) {
    if (put.text.find('\0') != std::string_view::npos) refuse("BP5 cannot store a NUL in a string");
    if (!is_value(put.kind)) refuse("a string can only be a scalar or a local value");
  }
  const ExtentSpan count = put.input.view.shape();
  if (is_value(put.kind)) return;
  if (put.kind == Kind::joined && count.empty()) refuse("a scalar has no axis to be joined along");
  if (count.empty()) refuse("a block of an array needs at least one dimension");
  if (!checked_bytes(count, size_of(put.input.dtype))) refuse("the block is too large");
  if (put.kind != Kind::global) return;
  if (put.shape.size() != count.size() || put.start.size() != count.size()) {
    refuse("the block ", format_tuple(count), ", its start ", format_tuple(put.start),
           " and the shape ", format_tuple(put.shape), " differ in their number of dimensions");
  }
  if (!checked_bytes(put.shape, size_of(put.input.dtype))) {
    refuse("the shape ", format_tuple(put.shape), " is too large");
  }
  if (!fits(put.start, count, put.shape)) {
    refuse("a block of shape ", format_tuple(count), " at start ", format_tuple(put.start),
           " lies outside the shape ", format_tuple(put.shape));
  }
}

/// The number of axes that a put fixes for good. A local array has none: each step may differ.
u8 lasting_ndim(const Put& put) {
  return put.kind == Kind::local ? 0 : static_cast<u8>(put.input.view.ndim);
}

void check_against(const Definition& known, const Put& put) {
  const DType dtype = known.variable.dtype == DType::character ? DType::int8 : known.variable.dtype;
  if (dtype != put.input.dtype || (known.marker != put.input.marker && !known.is_inherited)) {
    fail(Fault::bad_type, "variable '", put.name, "' has the dtype ", name_of(dtype, known.marker),
         " and cannot take ", name_of(put.input.dtype, put.input.marker),
         ": convert the values first");
  }
  const std::size_t ndim = lasting_ndim(put);
  const bool was_stored_alike =
      put.kind == known.kind || (put.kind == Kind::local_value && known.kind == Kind::global);
  if (known.is_inherited ? !was_stored_alike : put.kind != known.kind || ndim != known.ndim) {
    fail(Fault::bad_value, "variable '", put.name, "' is ", describe(known.kind, known.ndim),
         " and cannot become ", describe(put.kind, ndim));
  }
}

/// Whether `later` only adds what the formats of an earlier run do not tell.
bool completes(const Definition& known, const Definition& later) {
  return known.is_inherited && known.variable == later.variable;
}

}  // namespace

void check_name(std::string_view name, std::string_view what) {
  if (name.empty()) fail(Fault::bad_value, what, " name cannot be empty");
  if (name.size() > kMaxNameBytes) {
    fail(Fault::bad_value, what, " name cannot be longer than ", kMaxNameBytes, " bytes");
  }
  if (name.find('\0') != std::string_view::npos)
    fail(Fault::bad_value, what, " name cannot hold a NUL");
  if (name.starts_with(kOwnPrefix)) {
    fail(Fault::bad_value, what, " name cannot begin with '", kOwnPrefix,
         "', which bp5 keeps for itself");
  }
}

std::string format_shape(ExtentSpan shape) {
  std::string text = format_tuple(shape);
  const std::string joined = std::to_string(kJoinedAxis);
  const std::size_t at = text.find(joined);
  return at == std::string::npos ? text : text.replace(at, joined.size(), "joined");
}

void encode_definition(const Definition& definition, Bytes& out) {
  const Variable& variable = definition.variable;
  put_sized(out, bytes_of(variable.name));
  put<Kind>(out, variable.kind);
  put<DType>(out, variable.dtype);
  put<bool>(out, variable.framed);
  put<bool>(out, variable.has_minmax);
  put<u32>(out, variable.item_size);
  put<Kind>(out, definition.kind);
  put<Marker>(out, definition.marker);
  put<u8>(out, definition.ndim);
  put<bool>(out, definition.is_inherited);
}

Definition decode_definition(Cursor& cursor) {
  constexpr std::string_view kField = "definition";
  return {
      {cursor.sized(kField).as<std::string>(), cursor.get<Kind>(kField), cursor.get<DType>(kField),
       cursor.get<bool>(kField), cursor.get<bool>(kField), cursor.get<u32>(kField)},
      cursor.get<Kind>(kField),
      cursor.get<Marker>(kField),
      cursor.get<u8>(kField),
      cursor.get<bool>(kField)};
}

Definition VariableTable::define(const Put& put) const {
  const DType dtype = put.input.dtype;
  const bool as_array = put.kind == Kind::local_value && dtype != DType::string;
  const Kind stored = as_array ? Kind::global : put.kind;
  return {{.name = std::string(put.name),
           .kind = stored,
           .dtype = dtype,
           .framed = put.compressor && !is_value(put.kind),
           .has_minmax = stats_ && !is_value(stored) && is_ordered(dtype),
           .item_size = static_cast<u32>(size_of(dtype))},
          put.kind,
          put.input.marker,
          lasting_ndim(put)};
}

Slot& VariableTable::add(Definition definition) {
  Slot& slot = slots_.emplace_back(Slot{std::move(definition), next_serial_++});
  by_name_.emplace(slot.variable().name, &slot);
  return slot;
}

void VariableTable::append_tuple(Extents& to, ExtentSpan tuple) const {
  if (column_major_) {
    to.insert(to.end(), tuple.rbegin(), tuple.rend());
  } else {
    for (const u64 extent : tuple) to.push_back(extent);
  }
}

Slot* VariableTable::find(std::string_view name) const {
  // Most steps put their variables in the order of the one before, which spares the hashing.
  if (in_step_.size() < in_last_step_.size()) {
    Slot* const expected = in_last_step_[in_step_.size()];
    if (expected->variable().name == name) return expected;
  }
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Slot& VariableTable::admit(const Put& put) {
  check_put(put);
  Slot* const known = find(put.name);
  if (known == nullptr) {
    check_name(put.name, "a variable's");
  } else {
    check_against(known->definition, put);
  }
  Slot& slot = known == nullptr ? add(define(put)) : *known;

  const Kind stored = slot.variable().kind;
  shape_.clear();
  if (stored == Kind::global) append_tuple(shape_, put.shape);
  if (stored == Kind::joined) {
    append_tuple(shape_, put.input.view.shape());
    (column_major_ ? shape_.back() : shape_.front()) = kJoinedAxis;
  }
  if (slot.is_in_step) {
    if (shape_ != slot.entry.shape) {
      fail(Fault::bad_value, "variable '", put.name, "' has the shape ",
           format_shape(slot.entry.shape), " in this step, not ", format_shape(shape_));
    }
    if (stored == Kind::local && put.input.view.ndim != slot.entry.ndim) {
      fail(Fault::bad_value, "variable '", put.name, "' is ", describe(stored, slot.entry.ndim),
           " in this step, and cannot become ", describe(stored, put.input.view.ndim));
    }
    return slot;
  }
  if (Definition& definition = slot.definition; definition.is_inherited) {
    definition = {definition.variable, put.kind, put.input.marker, lasting_ndim(put)};
    completed_.push_back(&slot);
  }
  slot.is_in_step = true;
  slot.entry.clear_blocks();
  slot.entry.shape = shape_;
  slot.entry.ndim = stored == Kind::global ? put.shape.size() : put.input.view.ndim;
  in_step_.push_back(&slot);
  return slot;
}

void VariableTable::resize(const std::string& name, ExtentSpan shape) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end() || !found->second->is_in_step) return;
  Slot& slot = *found->second;
  shape_.clear();
  append_tuple(shape_, shape);
  const Extents& old = slot.entry.shape;
  if (slot.definition.kind != Kind::global || !checked_bytes(shape, slot.variable().item_size) ||
      !std::ranges::equal(old, shape_, std::less_equal())) {
    fail(Fault::bad_value, "variable '", name, "' cannot go from the shape ", format_shape(old),
         " to ", format_shape(shape_),
         ": only a global array can be resized, and it can only grow");
  }
  slot.entry.shape = shape_;
}

void VariableTable::add_block(Slot& slot, ExtentSpan start, ExtentSpan count) const {
  append_tuple(slot.entry.counts, count);
  if (slot.variable().kind == Kind::global) append_tuple(slot.entry.starts, start);
}

void VariableTable::learn(const Definition& definition) {
  const auto found = by_name_.find(definition.variable.name);
  if (found == by_name_.end()) {
    add(definition).predates_run = definition.is_inherited;
    return;
  }
  Slot& slot = *found->second;
  if (slot.definition == definition) return;
  if (!completes(slot.definition, definition)) {
    fail(Fault::mismatch, "variable '", definition.variable.name, "' is ",
         describe(slot.definition), " on one rank, but ", describe(definition), " on another");
  }
  slot.definition = {slot.variable(), definition.kind, definition.marker, definition.ndim};
  completed_.push_back(&slot);
}

std::vector<Definition> VariableTable::unagreed() const {
  std::vector<Definition> definitions;
  definitions.reserve(completed_.size() + slots_.size() - agreed_);
  for (const Slot* slot : completed_) definitions.push_back(slot->definition);
  for (std::size_t i = agreed_; i < slots_.size(); ++i) definitions.push_back(slots_[i].definition);
  return definitions;
}

void VariableTable::end_step(bool committed) {
  for (Slot* slot : in_step_) slot->is_in_step = false;
  if (committed) in_last_step_.swap(in_step_);
  in_step_.clear();
  if (!committed) {
    for (Slot* slot : completed_) slot->definition = inherited_definition(slot->variable());
    for (; slots_.size() > agreed_; slots_.pop_back())
      by_name_.erase(slots_.back().variable().name);
  }
  completed_.clear();
  agreed_ = slots_.size();
}

}  // namespace bp5
