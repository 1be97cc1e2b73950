#include "bp5/read/history.hpp"

#include <set>

namespace bp5 {

std::map<std::string, std::vector<u64>> names_in(Catalog& catalog, ExtentSpan steps) {
  std::map<std::string, std::vector<u64>> runs;
  Names names;
  std::size_t start = 0;
  const auto end_run = [&](std::size_t stop) {
    if (!names) return;
    for (const std::string& name : *names) {
      std::vector<u64>& edges = runs[name];
      if (!edges.empty() && edges.back() == start) {
        edges.back() = stop;
      } else {
        edges.insert(edges.end(), {start, stop});
      }
    }
  };
  visit_steps(catalog, steps, [&](std::size_t at) {
    Names own = catalog.names(steps[at]);
    if (own == names) return;
    end_run(at);
    names = std::move(own);
    start = at;
  });
  end_run(steps.size());
  return runs;
}

History history_of(Catalog& catalog, ExtentSpan steps, std::string_view name) {
  History history;
  Fingerprint unchecked;
  visit_steps(catalog, steps, [&](std::size_t at) {
    const u64 step = steps[at];
    std::optional<StoredArray> array = catalog.find_unchecked(step, name, unchecked);
    if (!array) return;
    if (history.steps.empty()) history.first = *array;
    history.steps.push_back(step);
    const StoredArray& first = history.first;
    history.keeps_shape &= array->shape == first.shape && array->ndim == first.ndim;
    history.keeps_type &=
        array->variable.dtype == first.variable.dtype && array->marker == first.marker;
    if (array->variable.kind != Kind::scalar || !history.keeps_type) return;
    append(history.numbers, array->numbers);
    for (std::string& text : array->strings) history.strings.push_back(std::move(text));
  });
  if (unchecked.size > 0) catalog.require(unchecked);
  return history;
}

const AttributeLog::ByName& AttributeLog::advance_to(std::size_t step) {
  const std::size_t count = catalog_->step_count();
  const std::size_t first = catalog_->first_step();
  if (step < first) catalog_->attributes_set_in(step);  // Throws.
  steps_read_ = std::max(steps_read_, first);
  Extents unread;
  for (u64 next = steps_read_; next < count && next <= step; ++next) unread.push_back(next);
  visit_steps(*catalog_, unread, [&](std::size_t /*at*/) {
    for (Attribute& attribute : catalog_->attributes_set_in(steps_read_)) {
      if (attribute.name.starts_with(kOwnPrefix)) continue;
      std::vector<Change>& changes = changes_[std::exchange(attribute.name, {})];
      if (first > 0) changes.clear();
      if (changes.empty() || changes.back().value != attribute) {
        changes.push_back({steps_read_, std::move(attribute)});
      }
    }
    ++steps_read_;
  });
  static const ByName kNone;
  if (step < count) return kNone;
  if (!closing_) {
    ByName closing;
    for (const Attribute& attribute : catalog_->closing_attributes()) {
      closing.emplace(attribute.name, attribute);
    }
    closing_ = std::move(closing);
  }
  return *closing_;
}

void AttributeLog::take_in(std::size_t step) {
  const std::scoped_lock lock(mutex_);
  advance_to(step);
}

void AttributeLog::forget_closing_attributes() {
  const std::scoped_lock lock(mutex_);
  closing_.reset();
}

std::vector<std::string> AttributeLog::names(std::size_t step, std::string_view prefix) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> names;
  const ByName& closing = advance_to(step);
  for (auto at = closing.lower_bound(prefix); at != closing.end() && at->first.starts_with(prefix);
       ++at) {
    names.insert(at->first);
  }
  for (auto at = changes_.lower_bound(prefix);
       at != changes_.end() && at->first.starts_with(prefix); ++at) {
    if (at->second.front().step <= step) names.insert(at->first);
  }
  return {names.begin(), names.end()};
}

std::optional<Attribute> AttributeLog::find(std::size_t step, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const ByName& closing = advance_to(step);
  if (const auto found = closing.find(name); found != closing.end()) return found->second;
  const auto found = changes_.find(name);
  if (found == changes_.end()) return std::nullopt;
  const auto later = std::ranges::upper_bound(found->second, step, {}, &Change::step);
  if (later == found->second.begin()) return std::nullopt;
  return std::prev(later)->value;
}

}  // namespace bp5
