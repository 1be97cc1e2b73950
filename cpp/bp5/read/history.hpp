// Questions that span steps.
#pragma once

#include <map>

#include "bp5/base/fork.hpp"
#include "bp5/catalog/catalog.hpp"

namespace bp5 {

/// The names in any of `steps`. For each, the runs of steps that hold it: where in `steps` the
/// first run starts, where it stops, and so on.
std::map<std::string, std::vector<u64>> names_in(Catalog& catalog, ExtentSpan steps);

/// One variable through the steps.
struct History {
  std::vector<u64> steps;  ///< Those that hold it.
  StoredArray first;
  bool keeps_shape = true;
  bool keeps_type = true;
  /// The value in each step, if it is a scalar that keeps its type.
  Bytes numbers;
  std::vector<std::string> strings;
};

History history_of(Catalog& catalog, ExtentSpan steps, std::string_view name);

/// Every value that each attribute has had. Steps are read once, and only up to the latest one
/// asked about. The step after the last stands for the end of the dataset. Thread-safe.
class AttributeLog {
 public:
  /// Borrows `catalog`.
  explicit AttributeLog(Catalog& catalog) : catalog_(&catalog) {}

  /// The sorted names that begin with `prefix`, as of `step`.
  std::vector<std::string> names(std::size_t step, std::string_view prefix);
  std::optional<Attribute> find(std::size_t step, std::string_view name);
  /// Call it before a stream releases the step.
  void take_in(std::size_t step);
  /// Call it after the catalog's `refresh`: a writer may have set or replaced them.
  void forget_closing_attributes();

 private:
  struct Change {
    std::size_t step = 0;
    Attribute value;
  };

  using ByName = std::map<std::string, Attribute, std::less<>>;

  /// Returns the closing attributes, if they count as of `step`.
  const ByName& advance_to(std::size_t step);

  Catalog* catalog_;
  ForkSafeMutex mutex_{catalog_->traits().fork_policy()};
  std::size_t steps_read_ = 0;
  std::map<std::string, std::vector<Change>, std::less<>> changes_;
  std::optional<ByName> closing_;
};

}  // namespace bp5
