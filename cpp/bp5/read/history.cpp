#include "bp5/read/history.hpp"

#include <set>

namespace bp5 {

std::vector<std::string> names_in(Catalog& catalog, ExtentSpan steps) {
  std::set<std::string> all;
  Names previous;
  for (const u64 step : steps) {
    Names names = catalog.names(step);
    if (names != previous) all.insert(names->begin(), names->end());
    previous = std::move(names);
  }
  return {all.begin(), all.end()};
}

History history_of(Catalog& catalog, ExtentSpan steps, std::string_view name) {
  History history;
  for (const u64 step : steps) {
    std::optional<StoredArray> array = catalog.find(step, name);
    if (!array) continue;
    if (history.steps.empty()) history.first = *array;
    history.steps.push_back(step);
    const StoredArray& first = history.first;
    history.keeps_shape &= array->shape == first.shape && array->ndim == first.ndim;
    history.keeps_type &=
        array->variable.dtype == first.variable.dtype && array->marker == first.marker;
    if (array->variable.kind != Kind::scalar || !history.keeps_type) continue;
    append(history.numbers, array->numbers);
    for (std::string& text : array->strings) history.strings.push_back(std::move(text));
  }
  return history;
}

std::vector<Attribute> AttributeLog::advance_to(std::size_t step) {
  const std::size_t count = catalog_->step_count();
  for (; steps_read_ < count && steps_read_ <= step; ++steps_read_) {
    for (Attribute& attribute : catalog_->attributes_set_in(steps_read_)) {
      if (attribute.name.starts_with(kOwnPrefix)) continue;
      std::vector<Change>& changes = changes_[std::exchange(attribute.name, {})];
      if (changes.empty() || changes.back().value != attribute) {
        changes.push_back({steps_read_, std::move(attribute)});
      }
    }
  }
  return step >= count ? catalog_->closing_attributes() : std::vector<Attribute>();
}

std::vector<std::string> AttributeLog::names(std::size_t step, std::string_view prefix) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> names;
  for (Attribute& attribute : advance_to(step)) {
    if (attribute.name.starts_with(prefix)) names.insert(std::move(attribute.name));
  }
  for (auto at = changes_.lower_bound(prefix);
       at != changes_.end() && at->first.starts_with(prefix); ++at) {
    if (at->second.front().step <= step) names.insert(at->first);
  }
  return {names.begin(), names.end()};
}

std::optional<Attribute> AttributeLog::find(std::size_t step, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  for (Attribute& attribute : advance_to(step)) {
    if (attribute.name == name) return std::move(attribute);
  }
  const auto found = changes_.find(name);
  if (found == changes_.end()) return std::nullopt;
  const auto later = std::ranges::upper_bound(found->second, step, {}, &Change::step);
  if (later == found->second.begin()) return std::nullopt;
  return std::prev(later)->value;
}

}  // namespace bp5
