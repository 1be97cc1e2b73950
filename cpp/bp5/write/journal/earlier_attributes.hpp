#pragma once

#include <map>
#include <mutex>
#include <set>

#include "bp5/format/attributes.hpp"
#include "bp5/storage/directory.hpp"

namespace bp5 {

/// The attributes of the runs before this one. Finding them takes a look at every step, so they
/// are read when they are first needed. Thread-safe, and not collective.
class EarlierAttributes {
 public:
  /// `closing` were set after those steps. They are passed since the next commit cuts them away.
  EarlierAttributes(Directory directory, u64 step_count, std::vector<Attribute> closing)
      : directory_(std::move(directory)), step_count_(step_count), closing_(std::move(closing)) {}

  /// Each with its last value.
  std::vector<Attribute> all();
  /// Throws `Fault::bad_type` if `attribute` would change its stored type. One that has changed
  /// it already may take any that it has had.
  void check(const Attribute& attribute);

 private:
  struct Known {
    Attribute last;
    std::set<DType> types;
  };

  void load();
  void note(const Attribute& attribute);

  Directory directory_;
  u64 step_count_;
  std::vector<Attribute> closing_;
  std::mutex mutex_;
  bool is_loaded_ = false;
  std::map<std::string, Known> known_;
};

}  // namespace bp5
