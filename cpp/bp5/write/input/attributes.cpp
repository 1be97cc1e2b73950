#include "bp5/write/input/attributes.hpp"

#include "bp5/write/input/variables.hpp"

namespace bp5 {

std::string_view PendingAttributes::type_of(const std::string& name) const {
  if (const auto found = committed_types_.find(name); found != committed_types_.end()) {
    return found->second;
  }
  for (const auto* pending : {&of_dataset_, &of_step_}) {
    if (const auto found = pending->find(name); found != pending->end())
      return type_name(found->second);
  }
  return {};
}

void PendingAttributes::set(Attribute attribute, bool with_step) {
  check_name(attribute.name, "an attribute's");
  for (const std::string& text : attribute.strings) {
    if (text.find('\0') != std::string::npos) {
      fail(Fault::bad_value, "attribute '", attribute.name,
           "': BP5 cannot store a NUL in a string");
    }
  }
  if (const auto known = type_of(attribute.name); !known.empty() && known != type_name(attribute)) {
    if (correctable_.erase(attribute.name) == 0) refuse_type(attribute, known);
    of_dataset_.erase(attribute.name);
  }
  const std::string name = attribute.name;
  of_step_.erase(name);
  (with_step ? of_step_ : of_dataset_)[name] = std::move(attribute);
}

std::vector<Attribute> PendingAttributes::all() const {
  std::vector<Attribute> attributes;
  for (const auto& [name, attribute] : of_dataset_) {
    if (!of_step_.contains(name)) attributes.push_back(attribute);
  }
  for (const auto& [name, attribute] : of_step_) attributes.push_back(attribute);
  return attributes;
}

void PendingAttributes::check_foreign(const Attribute& attribute) const {
  if (const auto known = type_of(attribute.name); !known.empty())
    require_same_type(attribute, known);
}

void PendingAttributes::commit(std::span<const Attribute> attributes) {
  for (const Attribute& attribute : attributes) {
    committed_types_.try_emplace(attribute.name, type_name(attribute));
  }
  of_dataset_.clear();
  of_step_.clear();
  correctable_.clear();
}

void PendingAttributes::drop_step() {
  of_step_.clear();
  for (const auto& [name, attribute] : of_dataset_) {
    if (!committed_types_.contains(name)) correctable_.insert(name);
  }
}

void refuse_type(const Attribute& attribute, std::string_view known) {
  fail(Fault::bad_type, "attribute '", attribute.name, "' has the type ", known,
       " and cannot take ", type_name(attribute), ": convert the value first");
}

void require_same_type(const Attribute& attribute, std::string_view known) {
  if (known == type_name(attribute)) return;
  fail(Fault::mismatch, "attribute '", attribute.name, "' has the type ", known,
       " on one rank, but ", type_name(attribute), " on another");
}

}  // namespace bp5
