#pragma once

#include "bp5/write/attributes.hpp"
#include "bp5/write/merger.hpp"
#include "bp5/write/payload.hpp"

namespace bp5 {

/// One rank's handle on a dataset that is being written. For one thread at a time. Destroying it
/// without `close` leaves the dataset as a crash would.
class Writer {
 public:
  /// Collective.
  Writer(const Directory& directory, std::shared_ptr<Team> team, const WriteOptions& options);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// The number of the current or next step.
  u64 step() const { return step_; }
  /// From opening, as when appending has dropped steps that a crash had damaged.
  std::vector<std::string> warnings() const { return warnings_; }

  void begin_step();
  /// Is done with the cells when it returns, unless they are lent. A put that is refused stores
  /// nothing; one that fails later dooms the step. Returns false if the block could not be
  /// compressed because its variable was first stored without compression.
  bool put(const Put& put);
  /// Whether `put` would return without waiting for anything.
  bool is_quick(const Put& put) const;
  /// Enlarges a global array within the step. Every rank that puts it must end on the same shape.
  void resize(const std::string& name, const Extents& shape);
  /// One that is set `with_step` is dropped if the step is.
  void set_attribute(Attribute attribute, bool with_step);

  /// Collective. Publishes the step, or discards it and throws on every rank.
  void commit();
  /// Collective, in place of `commit`. Discards the step, and makes the other ranks throw `cause`.
  void abort(const std::string& cause);
  /// Collective. Discards an unfinished step. Whatever happens, the writer is closed afterwards.
  void close();
  /// Marks the dataset closed without a word to other ranks, for when they may be gone.
  void abandon();

 private:
  RunSettings open(const Directory& directory);
  Bytes settle(const Directory& directory, const Messages& requests);
  void require_open() const;
  void require_step() const;
  void publish();
  Parcel own_parcel(Part part);
  Parcel store(Messages parcels, bool is_closing);
  void discard_step();
  void release();

  Directory directory_;
  std::shared_ptr<Team> team_;
  WriteOptions options_;
  std::optional<Journal> journal_;  ///< On rank 0.
  std::optional<VariableTable> variables_;
  std::optional<Merger> node_merger_;
  std::optional<Merger> root_merger_;
  std::optional<Payload> payload_;  ///< Until closed.
  PendingAttributes attributes_;
  RecordEncoder encoder_;
  std::vector<std::string> warnings_;
  u64 step_ = 0;
  bool is_in_step_ = false;
  std::exception_ptr step_failure_;
  std::string fatal_;  ///< Why no more steps can be written.
};

}  // namespace bp5
