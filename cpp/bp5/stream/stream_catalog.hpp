#pragma once

#include "bp5/catalog/bp5_step.hpp"
#include "bp5/storage/memory_file.hpp"
#include "bp5/stream/subscription.hpp"

namespace bp5 {

/// The one step of a stream that a reader holds. Steps keep the writer's numbers, so some may be
/// missing. Asking about any other throws.
class StreamCatalog final : public Catalog {
 public:
  /// Collective. `timeout` is as in `Subscription`.
  StreamCatalog(const std::string& path, std::shared_ptr<Team> team, double timeout);

  /// Collective, and for one thread at a time. Releases the step that is held, and waits `timeout`
  /// seconds for the next. Nothing if the stream has ended.
  std::optional<u64> advance(double timeout);

  std::string_view format() const override { return "SST"; }
  int creator_minor() const override;
  std::size_t first_step() override;
  std::size_t step_count() override;
  Names names(std::size_t step) override;
  std::optional<StoredArray> find(std::size_t step, std::string_view name) override;
  std::vector<Attribute> attributes_set_in(std::size_t step) override;
  std::unique_ptr<ReadFile> open_subfile(u64 number) override;
  /// No restart can replace a step.
  Fingerprint fingerprint() override { return {}; }
  void require(const Fingerprint& /*fingerprint*/) override {}
  std::vector<Attribute> closing_attributes() override;
  bool was_closed() override;
  WriterState refresh() override { return was_closed() ? WriterState::closed : WriterState::alive; }

 private:
  std::vector<sst::StepMessage> exchange(double timeout);
  void take_in(std::vector<sst::StepMessage> messages);
  void load(const sst::StepMessage& message);
  /// Of the discarded steps, whose format may come only with the next step.
  std::vector<Attribute> attributes_of(const std::vector<Bytes>& records);
  Bp5Step& held(std::size_t step);

  std::string path_;
  std::shared_ptr<Team> team_;
  Subscription subscription_;
  std::optional<u64> unreleased_;

  std::mutex mutex_;
  MemoryFile formats_file_;  ///< As mmd.0 would be.
  FormatTable formats_;
  std::set<FormatId> known_formats_;
  MemoryFile steps_file_;  ///< Only its name is of use.
  std::optional<Bp5Step> step_;
  std::size_t step_count_ = 0;
  std::vector<Attribute> earlier_attributes_;  ///< Of the steps that were discarded just before.
  bool has_ended_ = false;
};

}  // namespace bp5
