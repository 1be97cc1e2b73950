#include "bp5/write/journal/earlier_attributes.hpp"

#include "bp5/catalog/bp5_catalog.hpp"
#include "bp5/write/input/attributes.hpp"

namespace bp5 {

void EarlierAttributes::note(const Attribute& attribute) {
  if (attribute.name.starts_with(kOwnPrefix)) return;
  Known& known = known_[attribute.name];
  known.last = attribute;
  known.types.insert(attribute.dtype == DType::character ? DType::int8 : attribute.dtype);
}

void EarlierAttributes::load() {
  if (is_loaded_) return;
  // On storage that is local to each node, only rank 0's node has the metadata.
  if (step_count_ > 0 && directory_.has(kIndexFile)) {
    Bp5Catalog catalog(directory_);
    for (u64 step = 0; step < step_count_; ++step) {
      try {
        for (const Attribute& attribute : catalog.attributes_set_in(step)) note(attribute);
      } catch (const Error& error) {
        if (error.fault() == Fault::io) throw;  // A damaged step must not stop the restart.
      }
    }
  }
  for (const Attribute& attribute : closing_) note(attribute);
  is_loaded_ = true;
}

std::vector<Attribute> EarlierAttributes::all() {
  const std::scoped_lock lock(mutex_);
  load();
  std::vector<Attribute> attributes;
  attributes.reserve(known_.size());
  for (const auto& [name, known] : known_) attributes.push_back(known.last);
  return attributes;
}

void EarlierAttributes::check(const Attribute& attribute) {
  const std::scoped_lock lock(mutex_);
  load();
  const auto found = known_.find(attribute.name);
  if (found == known_.end() || found->second.types.contains(attribute.dtype)) return;
  refuse_type(attribute, type_name(found->second.last));
}

}  // namespace bp5
