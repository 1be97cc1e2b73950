#include "bp5/catalog/legacy_catalog.hpp"

#include <map>

#include "bp5/base/fork.hpp"
#include "bp5/catalog/legacy_array.hpp"
#include "bp5/catalog/step_cache.hpp"

namespace bp5 {
namespace {

[[noreturn]] void rethrow_about(const Error& error, const std::string& subject) {
  if (error.fault() == Fault::io) throw Error(error);
  fail(error.fault(), subject, ": ", error.what());
}

class LegacyCatalog final : public Catalog {
 public:
  LegacyCatalog(std::unique_ptr<LegacyFiles> files, const StorageTraits& traits)
      : Catalog(traits),
        files_(std::move(files)),
        format_(files_->dialect().version == 4 ? "BP4" : "BP3") {}

  std::string_view format() const override { return format_; }

  int creator_minor() const override {
    const std::scoped_lock lock(mutex_);
    return files_->dialect().creator_minor;
  }

  std::size_t step_count() override {
    const std::scoped_lock lock(mutex_);
    return files_->step_count();
  }

  Names names(std::size_t step) override {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> names;
    for (const auto& [name, entries] : load(step).by_name) names.emplace_back(name);
    files_->require(files_->fingerprint());
    if (!names_ || *names_ != names) {
      names_ = std::make_shared<const std::vector<std::string>>(std::move(names));
    }
    return names_;
  }

  std::size_t fetch_ahead(ExtentSpan steps) override {
    const std::scoped_lock lock(mutex_);
    return files_->fetch_ahead(steps);
  }

  std::optional<StoredArray> find(std::size_t step, std::string_view name) override {
    Fingerprint unchecked;
    std::optional<StoredArray> array = find_unchecked(step, name, unchecked);
    require(unchecked);
    return array;
  }

  std::optional<StoredArray> find_unchecked(std::size_t step, std::string_view name,
                                            Fingerprint& unchecked) override {
    const std::scoped_lock lock(mutex_);
    std::optional<StoredArray> array;
    try {
      array = assemble(step, name);
    } catch (const Error& error) {
      if (error.fault() != Fault::io) files_->require(files_->fingerprint());  // The cause to name.
      throw;
    }
    if (array && is_ambiguous(*array) && is_global_elsewhere(array->variable.name)) {
      array->variable.kind = Kind::global;
      array->shape.resize(array->ndim);
    }
    unchecked = files_->fingerprint();
    if (array) array->fingerprint = unchecked;
    return array;
  }

  std::vector<Attribute> attributes_set_in(std::size_t step) override {
    const std::scoped_lock lock(mutex_);
    const StepEntries stored = files_->entries(step, EntryRole::attribute);
    std::vector<Attribute> attributes;
    for (const IndexEntry& entry : stored.entries) {
      try {
        attributes.push_back(decode_legacy_attribute(entry, files_->dialect()));
      } catch (const Error& error) {
        rethrow_about(error, concat("attribute '", entry.name, "'"));
      }
    }
    files_->require(files_->fingerprint());
    return attributes;
  }

  std::unique_ptr<ReadFile> open_subfile(u64 number) override {
    return files_->open_subfile(number);
  }

  Fingerprint fingerprint() override {
    const std::scoped_lock lock(mutex_);
    return files_->fingerprint();
  }

  void require(const Fingerprint& fingerprint) override { files_->require(fingerprint); }

  bool was_closed() override {
    const std::scoped_lock lock(mutex_);
    return files_->was_closed();
  }

  WriterState refresh() override {
    const std::scoped_lock lock(mutex_);
    recent_.clear();
    return files_->refresh();
  }

 private:
  struct Step {
    bool column_major = false;
    StepEntries variables;
    std::map<std::string_view, std::vector<const IndexEntry*>> by_name;  ///< Into `variables`.
  };

  /// Valid until the next call.
  const Step& load(std::size_t number) {
    if (const Step* const known = recent_.find(number)) return *known;
    auto step = std::make_unique<Step>();
    step->variables = files_->entries(number, EntryRole::variable);
    u64 size = 0;
    for (const IndexEntry& entry : step->variables.entries) {
      size += sizeof entry + entry.sets.size();
      if (entry.sets.size() > 0) step->by_name[entry.name].push_back(&entry);
    }
    step->column_major = !step->by_name.empty() && files_->is_column_major(number);
    return recent_.add(number, std::move(step), size);
  }

  std::optional<StoredArray> assemble(std::size_t number, std::string_view name) {
    const Step& step = load(number);
    const auto found = step.by_name.find(name);
    if (found == step.by_name.end()) return std::nullopt;
    try {
      return assemble_legacy_array(found->second, number, files_->dialect(), step.column_major);
    } catch (const Error& error) {
      rethrow_about(error, concat("variable '", name, "' of step ", number));
    }
  }

  /// A global array whose shape is zero is stored just as a local one whose blocks are empty.
  static bool is_ambiguous(const StoredArray& array) {
    return array.variable.kind == Kind::local &&
           std::ranges::all_of(array.places, [](const Place& place) { return place.size == 0; });
  }

  /// The first step that is not ambiguous decides.
  bool is_global_elsewhere(const std::string& name) {
    Search& search = searches_[name];
    for (; !search.kind && search.next_step < files_->step_count(); ++search.next_step) {
      try {
        const std::optional<StoredArray> array = assemble(search.next_step, name);
        if (array && !is_ambiguous(*array)) search.kind = array->variable.kind;
      } catch (const Error& error) {
        if (error.fault() == Fault::io) throw;  // A damaged step spoils no other.
      }
    }
    return search.kind == Kind::global;
  }

  struct Search {
    std::size_t next_step = 0;
    std::optional<Kind> kind;
  };

  mutable ForkSafeMutex mutex_{traits().fork_policy()};
  std::unique_ptr<LegacyFiles> files_;
  std::string_view format_;
  StepCache<Step> recent_;
  std::map<std::string, Search> searches_;
  Names names_;
};

}  // namespace

std::unique_ptr<Catalog> legacy_catalog(std::unique_ptr<LegacyFiles> files,
                                        const StorageTraits& traits) {
  return std::make_unique<LegacyCatalog>(std::move(files), traits);
}

}  // namespace bp5
