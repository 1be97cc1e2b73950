#include "bp5/catalog/flattened.hpp"

#include <map>
#include <mutex>

#include "bp5/base/fork.hpp"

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
  explicit Flattened(std::unique_ptr<Catalog> steps)
      : Catalog(steps->traits()), steps_(std::move(steps)) {}

  std::string_view format() const override { return steps_->format(); }
  u64 revision() const override { return steps_->revision(); }
  bool was_closed() override { return steps_->was_closed(); }
  int creator_minor() const override { return steps_->creator_minor(); }
  std::size_t step_count() override { return std::min<std::size_t>(steps_->step_count(), 1); }

  Names names(std::size_t /*step*/) override {
    const std::scoped_lock lock(mutex_);
    while (listed_ < steps_->step_count()) list_next_step();
    std::vector<std::string> all;
    all.reserve(holders_.size());
    for (const auto& [name, steps] : holders_) all.push_back(name);
    return std::make_shared<const std::vector<std::string>>(std::move(all));
  }

  std::optional<StoredArray> find(std::size_t /*step*/, std::string_view name) override {
    const std::scoped_lock lock(mutex_);
    std::optional<StoredArray> all;
    for (std::size_t nth = 0; const std::optional<std::size_t> step = holder(name, nth); ++nth) {
      std::optional<StoredArray> array = steps_->find(*step, name);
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

  std::unique_ptr<ReadFile> open_subfile(u64 number) override {
    return steps_->open_subfile(number);
  }
  Fingerprint fingerprint() override { return steps_->fingerprint(); }
  void require(const Fingerprint& fingerprint) override { steps_->require(fingerprint); }
  std::vector<Attribute> closing_attributes() override { return steps_->closing_attributes(); }
  WriterState refresh() override { return steps_->refresh(); }
  Bytes snapshot() override { return steps_->snapshot(); }

 private:
  void list_next_step() {
    const Names names = steps_->names(listed_);
    for (const std::string& name : *names) holders_[name].push_back(listed_);
    ++listed_;
  }

  /// The `nth` step that holds a variable. Later steps are not looked at.
  std::optional<std::size_t> holder(std::string_view name, std::size_t nth) {
    for (;; list_next_step()) {
      const auto found = holders_.find(name);
      if (found != holders_.end() && nth < found->second.size()) return found->second[nth];
      if (listed_ >= steps_->step_count()) return std::nullopt;
    }
  }

  std::unique_ptr<Catalog> steps_;
  ForkSafeMutex mutex_{traits().fork_policy()};
  std::size_t listed_ = 0;  ///< How many steps `holders_` covers.
  std::map<std::string, std::vector<std::size_t>, std::less<>> holders_;
};

}  // namespace

std::unique_ptr<Catalog> flatten(std::unique_ptr<Catalog> steps) {
  return std::make_unique<Flattened>(std::move(steps));
}

}  // namespace bp5
