#pragma once

#include "bp5/write/blocks/data_writer.hpp"
#include "bp5/write/input/attributes.hpp"
#include "bp5/write/input/writer.hpp"
#include "bp5/write/journal/earlier_attributes.hpp"
#include "bp5/write/metadata/metadata_merger.hpp"

namespace bp5 {

/// Does everything on the caller's thread.
class SyncWriter final : public Writer {
 public:
  /// Collective.
  SyncWriter(const Directory& directory, std::shared_ptr<Team> team, const WriteOptions& options);

  u64 step() override { return step_; }
  std::vector<std::string> warnings() override;
  std::vector<Attribute> earlier_attributes() override;
  void begin_step() override;
  bool put(const Put& put) override;
  bool is_quick(const Put& put) const override;
  void resize(const std::string& name, const Extents& shape) override;
  void set_attribute(Attribute attribute, bool with_step) override;
  void commit() override;
  void abort(const std::string& cause) override;
  void close() override;
  void abandon() override;

  /// Null if there is no earlier run to hold attributes to.
  const std::shared_ptr<EarlierAttributes>& earlier() const { return earlier_; }
  /// Makes the step fail with `failure` when it is committed.
  void doom_step(std::exception_ptr failure) { step_failure_ = std::move(failure); }
  /// For idle time: sends a little of the older data to the disk. False if there is none.
  bool flush_some() { return data_writer_ && data_writer_->flush_some(); }

  const StorageTraits& traits() const { return directory_.traits; }

 private:
  void use_storage(const StorageTraits& traits);
  /// Collective.
  RunSettings open();
  /// Opens the dataset if the ranks ask for the same, and returns what they must know of it.
  Bytes open_on_root(const Messages& requests);
  /// Collective.
  void publish();
  StepMetadata own_metadata(WriterRecord record);
  Messages combine_on_node(Messages messages);
  /// Returns what the other ranks must learn from the step.
  StepMetadata commit_on_root(Messages messages, bool is_closing);
  /// Collective.
  void discard_step();
  void release();

  Directory directory_;
  std::shared_ptr<Team> team_;
  WriteOptions options_;
  std::shared_ptr<StepStream> stream_;  ///< Null for a dataset in files.
  std::shared_ptr<StepLog> log_;        ///< On rank 0.
  std::optional<VariableTable> variables_;
  std::optional<MetadataMerger> node_merger_;
  std::optional<MetadataMerger> root_merger_;
  std::optional<DataWriter> data_writer_;  ///< Until closed.
  std::shared_ptr<EarlierAttributes> earlier_;
  PendingAttributes attributes_;
  RecordEncoder encoder_;
  std::vector<std::string> warnings_;
  u64 step_ = 0;
  Phase phase_;
  std::exception_ptr step_failure_;
  std::string fatal_;  ///< Why no more steps can be written.
};

}  // namespace bp5
