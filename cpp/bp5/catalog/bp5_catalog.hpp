#pragma once

#include <atomic>
#include <set>

#include "bp5/base/fork.hpp"
#include "bp5/catalog/bp5_step.hpp"
#include "bp5/catalog/step_cache.hpp"

namespace bp5 {

/// A BP5 dataset. Opening reads md.idx, and the last step's fingerprint.
class Bp5Catalog final : public Catalog {
 public:
  explicit Bp5Catalog(Directory directory, ByteSpan snapshot = {});

  std::string_view format() const override { return "BP5"; }
  int creator_minor() const override {
    const std::scoped_lock lock(mutex_);
    return header_.creator_minor;
  }
  std::size_t step_count() override;
  Names names(std::size_t step) override;
  std::optional<StoredArray> find(std::size_t step, std::string_view name) override;
  std::vector<Attribute> attributes_set_in(std::size_t step) override;
  std::unique_ptr<File> open_subfile(u64 number) override;
  Fingerprint fingerprint() override;
  void require(const Fingerprint& fingerprint) override;
  std::vector<Attribute> closing_attributes() override;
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
  void read_index();
  void take_in(ByteSpan records);
  void take_in_new_steps();
  void look_for_loss(u64 index_size);
  const File& steps_file();
  bool is_stored(const StepRecord& record);
  Fingerprint take_fingerprint();
  void set_fingerprint(const Fingerprint& last);
  void require_locked(const Fingerprint& fingerprint);
  /// What `question` makes of the loaded step, once that is known to be the one that was taken in.
  template <class Question>
  auto ask(std::size_t step, const Question& question);
  void confirm(Bp5Step& step);
  bool is_in_index_file(std::size_t step) const;

  Directory directory_;
  mutable ForkSafeMutex mutex_;
  std::unique_ptr<File> index_file_;
  std::unique_ptr<File> steps_file_;
  std::atomic<const File*> opened_steps_file_ = nullptr;  ///< The same, to use without the lock.
  u64 steps_file_size_ = 0;
  IndexHeader header_;
  Index index_;
  std::string loss_;
  Fingerprint last_;
  /// Those whose writers are known to have opened the dataset before `last_` was written.
  std::set<u32> known_generations_;
  FormatTable formats_;
  StepCache<Bp5Step> recent_;
  Bytes names_signature_;
  Names names_;
  bool lock_was_seen_ = false;
};

}  // namespace bp5
