#pragma once

#include <atomic>
#include <set>

#include "bp5/base/fork.hpp"
#include "bp5/catalog/bp5_step.hpp"
#include "bp5/catalog/dataset_files.hpp"
#include "bp5/catalog/fetched_steps.hpp"
#include "bp5/catalog/step_cache.hpp"

namespace bp5 {

/// A BP5 dataset. Opening reads md.idx, and the last step's fingerprint.
class Bp5Catalog final : public Catalog {
 public:
  /// With a `snapshot`, `files` need have only the index.
  Bp5Catalog(Directory directory, DatasetFiles files, ByteSpan snapshot = {});
  explicit Bp5Catalog(const Directory& directory)
      : Bp5Catalog(directory, DatasetFiles::open(directory)) {}

  std::string_view format() const override { return "BP5"; }
  int creator_minor() const override {
    const std::scoped_lock lock(mutex_);
    return header_.creator_minor;
  }
  std::size_t step_count() override;
  std::size_t fetch_ahead(ExtentSpan steps) override;
  u64 revision() const override { return revision_; }
  Names names(std::size_t step) override;
  std::optional<StoredArray> find(std::size_t step, std::string_view name) override;
  std::optional<StoredArray> find_unchecked(std::size_t step, std::string_view name,
                                            Fingerprint& unchecked) override;
  std::vector<Attribute> attributes_set_in(std::size_t step) override;
  std::unique_ptr<ReadFile> open_subfile(u64 number) override;
  Fingerprint fingerprint() override;
  void require(const Fingerprint& fingerprint) override;
  std::vector<Attribute> closing_attributes() override;
  bool was_closed() override {
    const std::scoped_lock lock(mutex_);
    return !header_.active;
  }
  WriterState refresh() override;
  Bytes snapshot() override;

  // For appending and repairing. These are not thread-safe.
  const IndexHeader& header() const { return header_; }
  const Index& index() const { return index_; }
  FormatTable& formats() { return formats_; }
  /// The steps in `index()`, but for one that only holds the closing attributes.
  std::size_t indexed_steps() const;
  /// Why later steps are missing from the index, if they are. They count as one damaged step.
  const std::string& loss() const { return loss_; }
  /// Valid until the next call.
  Bp5Step& load(std::size_t step);

 private:
  void take_in_opened(DatasetFiles& files);
  void read_index();
  u64 steps_end() const;
  void take_in(ByteSpan records);
  void take_in_new_steps();
  void look_for_loss(u64 index_size);
  const ReadFile& steps_file();
  bool is_stored(const StepRecord& record);
  Fingerprint take_fingerprint();
  void set_fingerprint(const Fingerprint& last);
  void require_locked(const Fingerprint& fingerprint);
  void require_in(const ReadFile& steps, const Fingerprint& fingerprint) const;
  /// What `question` makes of the loaded step, once that is known to be the one that was taken in.
  template <class Question>
  auto ask(std::size_t step, const Question& question, Fingerprint* unchecked = nullptr);
  std::optional<StoredArray> look_up(std::size_t step, std::string_view name,
                                     Fingerprint* unchecked);
  void confirm(Bp5Step& step);
  bool is_in_index_file(std::size_t step) const;

  Directory directory_;
  mutable ForkSafeMutex mutex_{traits().fork_policy()};
  std::unique_ptr<ReadFile> index_file_;
  std::unique_ptr<ReadFile> steps_file_;
  std::atomic<const ReadFile*> opened_steps_file_ =
      nullptr;  ///< The same, to use without the lock.
  u64 steps_file_size_ = 0;
  std::atomic<u64> revision_ = 0;
  IndexHeader header_;
  Index index_;
  std::string loss_;
  Fingerprint last_;
  /// Those whose writers are known to have opened the dataset before `last_` was written.
  std::set<u32> known_generations_;
  FormatTable formats_;
  StepCache<Bp5Step> recent_;
  FetchedSteps fetched_;
  Bytes names_signature_;
  Names names_;
  bool lock_was_seen_ = false;
};

}  // namespace bp5
