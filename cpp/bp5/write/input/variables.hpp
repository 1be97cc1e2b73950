// What a rank knows of the dataset's variables, and the checks on each put.
#pragma once

#include <deque>
#include <unordered_map>

#include "bp5/format/codec.hpp"
#include "bp5/format/variable.hpp"
#include "bp5/write/input/input_array.hpp"

namespace bp5 {

/// One block or value, borrowed.
struct Put {
  std::string_view name;
  Kind kind = Kind::scalar;
  InputArray input;
  std::string_view text;  ///< In place of the input, if its type is `string`.
  ExtentSpan shape;       ///< Of a global array, like `start`.
  ExtentSpan start;
  std::shared_ptr<const Compressor> compressor;
  /// Keeps the input alive and unchanged until the step ends, if it is set.
  std::shared_ptr<const void> lender;
  /// Keeps the input alive if the put is interrupted. Required on a thread that can be.
  std::shared_ptr<const void> owner;
};

/// What all ranks must agree on for good.
struct Definition {
  Variable variable;  ///< As stored.
  /// As put. Numeric local values are stored as a global array, so that records can be merged.
  Kind kind = Kind::scalar;
  Marker marker = Marker::none;
  u8 ndim = 0;
  /// Known only from the formats of an earlier run, which do not tell the three above.
  bool is_inherited = false;
  bool operator==(const Definition&) const = default;
};

inline Definition inherited_definition(const Variable& variable) {
  return {.variable = variable, .kind = variable.kind, .is_inherited = true};
}

void encode_definition(const Definition& definition, Bytes& out);
Definition decode_definition(Cursor& cursor);

/// A variable in the table. It keeps its address until a failed step takes it away again.
struct Slot {
  Definition definition;
  u64 serial = 0;
  bool predates_run = false;
  bool is_in_step = false;
  Entry entry;  ///< This rank's part of the current step.
  /// On rank 0, the writers in whose records it has been.
  std::vector<bool> stored_by;

  const Variable& variable() const { return definition.variable; }
};

class VariableTable {
 public:
  VariableTable(bool stats, bool column_major) : stats_(stats), column_major_(column_major) {}

  /// Checks a put against itself and all before it, and enters its variable in the step. If it
  /// throws, nothing has changed. A local value's `shape` and `start` are the ranks and this rank.
  Slot& admit(const Put& put);
  /// Does nothing unless the variable is in the step.
  void resize(const std::string& name, ExtentSpan shape);
  /// Notes the extents of a block whose bytes are being stored.
  void add_block(Slot& slot, ExtentSpan start, ExtentSpan count) const;

  /// Takes in another rank's definition. Throws `Fault::mismatch` if it contradicts a known one.
  void learn(const Definition& definition);
  Slot& at(const std::string& name) { return *by_name_.at(name); }

  const std::vector<Slot*>& in_step() const { return in_step_; }
  /// The definitions that no committed step has.
  std::vector<Definition> unagreed() const;
  /// Keeps the new definitions if the step was committed, and forgets them otherwise.
  void end_step(bool committed);

 private:
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Slot* find(std::string_view name) const;
  Slot& add(Definition definition);
  Definition define(const Put& put) const;
  void append_tuple(Extents& to, ExtentSpan tuple) const;

  bool stats_;
  bool column_major_;
  std::deque<Slot> slots_;  ///< Those of committed steps, `agreed_` of them, come first.
  std::size_t agreed_ = 0;
  u64 next_serial_ = 0;
  std::unordered_map<std::string, Slot*, NameHash, std::equal_to<>> by_name_;
  std::vector<Slot*> completed_;  ///< Inherited until this step.
  std::vector<Slot*> in_step_;
  std::vector<Slot*> in_last_step_;  ///< The last one that was committed.
  Extents shape_;
};

/// Throws unless `name` can name a variable or an attribute.
void check_name(std::string_view name, std::string_view what);
/// As Python prints a tuple, with "joined" for a joined axis.
std::string format_shape(ExtentSpan shape);

}  // namespace bp5
