#pragma once

#include "bp5/comm/team.hpp"
#include "bp5/format/record.hpp"
#include "bp5/write/metadata/step_metadata.hpp"

namespace bp5 {

/// Joins the ranks' metadata of a step, first on each node and then on rank 0. The records of
/// neighbouring ranks that share a subfile become one, and each scalar and attribute is kept once,
/// as the lowest rank has it. So is an array that several ranks have put whole, but as the highest
/// has it, which hides the others. Ranks that contradict each other cause `Fault::mismatch`.
class MetadataMerger {
 public:
  /// Borrows `table`, which learns the ranks' definitions.
  explicit MetadataMerger(VariableTable& table) : table_(&table) {}

  /// For passing on.
  StepMetadata merge(Messages messages);
  /// For storing: each record is a writer of the step, whose locations count from `bases[subfile]`.
  StepMetadata finish(Messages messages, ExtentSpan bases);

  /// After a failed step, when all senders hand out their formats again.
  void forget() { *this = MetadataMerger(*table_); }

 private:
  /// One variable across the ranks.
  struct Tally {
    Slot* slot = nullptr;
    Kind kind = Kind::scalar;  ///< The slot's, which would be a cache miss away.
    u64 step = 0;              ///< The last call and ...
    u64 writer = 0;            ///< ... the last output record in which it was met.
    u64 listed = 0;            ///< The last output record that had a place for it.
    Entry entry;
    /// Tells which record, after the first, is the last to hold a global array whole.
    const std::byte* last_whole = nullptr;
    /// Of a joined array: no blocks, and the whole shape. ADIOS2 takes the shape from the first
    /// writer that once had the array, whether it has it now or not.
    std::unique_ptr<Entry> vacant;
  };
  struct KnownFormat {
    std::optional<RecordLayout> layout;
    std::vector<Tally*> tallies;
  };
  using Items = std::vector<RecordItem>;

  StepMetadata collect(Messages messages);
  void learn(const Format& format);
  template <class Visit>
  void for_each_field(const WriterRecord& writer_record, const Visit& visit);
  void survey(const WriterRecord& writer_record);
  void add_rows(const Record& record, std::size_t field, Tally& tally);
  /// Gathers the next writer's entries in the tallies.
  void join(std::span<const WriterRecord> records, bool takes_scalars);
  Items arrange(std::size_t writer);
  RecordItem item_of(const Tally& tally) const;

  VariableTable* table_;
  std::map<FormatId, KnownFormat> formats_;
  std::unordered_map<const Slot*, Tally> tallies_;
  std::vector<Tally*> in_step_;
  std::vector<std::vector<Tally*>> fields_;  ///< Of each writer, as stored last.
  RecordEncoder encoder_;
  // These count calls and output records, only to stamp the tallies. Neither is a stored number.
  u64 step_ = 0;
  u64 writer_ = 0;
  Entry head_;
};

}  // namespace bp5
