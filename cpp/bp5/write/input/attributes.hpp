#pragma once

#include <map>
#include <set>

#include "bp5/format/marker.hpp"

namespace bp5 {

/// The attributes that wait for a commit. An attribute keeps its type, since ADIOS2 cannot open a
/// dataset in which one changes.
class PendingAttributes {
 public:
  /// One that is set `with_step` is dropped if the step is.
  void set(Attribute attribute, bool with_step);
  /// Sets one of bp5's own, for the step.
  void set_own(const Attribute& attribute) { of_step_[attribute.name] = attribute; }
  std::vector<Attribute> all() const;

  /// Throws `Fault::mismatch` if another rank's attribute has changed its type.
  void check_foreign(const Attribute& attribute) const;
  /// Clears those that were committed, and keeps the types of all in `attributes`.
  void commit(std::span<const Attribute> attributes);
  /// One that still waits may be what failed the step, so it can now be set with another type.
  void drop_step();

 private:
  /// Empty if the name is new.
  std::string_view type_of(const std::string& name) const;

  std::map<std::string, Attribute> of_dataset_;
  std::map<std::string, Attribute> of_step_;
  std::map<std::string, std::string_view> committed_types_;
  std::set<std::string> correctable_;
};

inline std::string_view type_name(const Attribute& attribute) {
  return name_of(attribute.dtype, attribute.marker);
}

/// Throws `Fault::bad_type`, for an attribute that already has the type `known`.
[[noreturn]] void refuse_type(const Attribute& attribute, std::string_view known);
/// Throws `Fault::mismatch` unless `attribute` has the type that it has on another rank.
void require_same_type(const Attribute& attribute, std::string_view known);

}  // namespace bp5
