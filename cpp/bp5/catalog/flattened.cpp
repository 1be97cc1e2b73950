#include "bp5/catalog/flattened.hpp"

#include <set>

namespace bp5 {
namespace {

void add_later_blocks(StoredArray& all, const StoredArray& later) {
  const auto extend = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  if (later.ndim != all.ndim || later.variable.kind != all.variable.kind ||
      later.variable.dtype != all.variable.dtype ||
      later.variable.item_size != all.variable.item_size) {
    fail(Fault::damaged, later.title(), " does not match the earlier steps of a flattened dataset");
  }
  const bool has_minmax = (!all.minmax.empty() || all.places.empty()) &&
                          (!later.minmax.empty() || later.places.empty());
  extend(all.places, later.places);
  extend(all.starts, later.starts);
  extend(all.counts, later.counts);
  extend(all.minmax, later.minmax);
  if (!has_minmax) all.minmax.clear();
  all.only_nan_is_marked &= later.only_nan_is_marked;
  all.may_be_lossy |= later.may_be_lossy;
  all.shape = later.shape;
  all.fingerprint = later.fingerprint;
}

class Flattened final : public Catalog {
 public:
  explicit Flattened(std::unique_ptr<Catalog> steps) : steps_(std::move(steps)) {}

  std::string_view format() const override { return steps_->format(); }
  int creator_minor() const override { return steps_->creator_minor(); }
  std::size_t step_count() override { return std::min<std::size_t>(steps_->step_count(), 1); }

  Names names(std::size_t /*step*/) override {
    std::set<std::string> all;
    for (std::size_t step = 0; step < steps_->step_count(); ++step) {
      const Names names = steps_->names(step);
      all.insert(names->begin(), names->end());
    }
    return std::make_shared<const std::vector<std::string>>(all.begin(), all.end());
  }

  std::optional<StoredArray> find(std::size_t /*step*/, std::string_view name) override {
    std::optional<StoredArray> all;
    for (std::size_t step = 0; step < steps_->step_count(); ++step) {
      std::optional<StoredArray> array = steps_->find(step, name);
      if (!array) continue;
      if (all) {
        add_later_blocks(*all, *array);
        continue;
      }
      all = std::move(array);
      all->step = 0;
      if (is_value(all->variable.kind)) break;
    }
    if (all && all->variable.kind == Kind::joined) {
      fail(Fault::unsupported, all->title(),
           ": a joined array in a flattened dataset is not supported");
    }
    return all;
  }

  std::vector<Attribute> attributes_set_in(std::size_t /*step*/) override {
    std::vector<Attribute> all;
    for (std::size_t step = 0; step < steps_->step_count(); ++step) {
      for (Attribute& attribute : steps_->attributes_set_in(step))
        all.push_back(std::move(attribute));
    }
    return all;
  }

  std::unique_ptr<File> open_subfile(u64 number) override { return steps_->open_subfile(number); }
  Fingerprint fingerprint() override { return steps_->fingerprint(); }
  void require(const Fingerprint& fingerprint) override { steps_->require(fingerprint); }
  std::vector<Attribute> closing_attributes() override { return steps_->closing_attributes(); }
  WriterState refresh() override { return steps_->refresh(); }
  Bytes snapshot() override { return steps_->snapshot(); }

 private:
  std::unique_ptr<Catalog> steps_;
};

}  // namespace

std::unique_ptr<Catalog> flatten(std::unique_ptr<Catalog> steps) {
  return std::make_unique<Flattened>(std::move(steps));
}

}  // namespace bp5
