#include "bp5/catalog/legacy_array.hpp"

#include "bp5/base/limits.hpp"
#include "bp5/format/codec_table.hpp"

namespace bp5 {
namespace {

bool has_extent(ExtentSpan shape) {
  return std::ranges::any_of(shape, [](u64 extent) { return extent != 0; });
}

Kind kind_of_set(const BlockSet& set) {
  if (set.shape == Extents{kLocalValueShape}) return Kind::local_value;
  if (set.has_value) return Kind::scalar;
  if (std::ranges::count(set.shape, kJoinedAxis) > 0) return Kind::joined;
  return has_extent(set.shape) ? Kind::global : Kind::local;
}

class ArrayAssembler {
 public:
  ArrayAssembler(const IndexEntry& entry, u64 step, const Dialect& dialect, bool column_major)
      : column_major_(column_major), origin_(entry.sets) {
    const DType dtype = dtype_of_entry(entry);
    array_.variable = {
        .name = entry.name, .dtype = dtype, .item_size = static_cast<u32>(size_of(dtype))};
    array_.step = step;
    array_.block_head = block_head_of(entry, dialect);
  }

  void add(BlockSet set) {
    Kind& kind = array_.variable.kind;
    const Kind own = kind_of_set(set);
    const auto is_plain = [](Kind any) { return any == Kind::local || any == Kind::global; };
    if (sets_++ == 0) {
      kind = own;
      array_.ndim = own == Kind::scalar ? 0 : set.count.size();
    } else if (is_plain(kind) && is_plain(own)) {
      if (own == Kind::global) kind = own;  // An empty block may have been put without a shape.
    } else if (own != kind) {
      origin_.reject(0, "its blocks are of different kinds");
    }
    if (!is_value(kind)) {
      add_block(std::move(set));
    } else if (kind == Kind::local_value || sets_ == 1) {
      if (!set.has_value) origin_.reject(0, "a value is missing");
      append(array_.numbers, set.numbers);
      std::ranges::move(set.strings, std::back_inserter(array_.strings));
    }
  }

  StoredArray finish() && {
    if (sets_ == 0) origin_.reject(0, "it has no blocks");
    Variable& variable = array_.variable;
    if (variable.kind == Kind::local_value) array_.shape = {sets_};
    if (is_value(variable.kind)) return std::move(array_);
    if (variable.kind == Kind::local) std::ranges::fill(array_.starts, 0);
    if (variable.kind == Kind::global && has_shapeless_cells_) {
      origin_.reject(0, "its blocks are of different kinds");
    }
    if (variable.kind == Kind::joined) array_.join_blocks();
    if (!checked_bytes(array_.shape, variable.item_size)) {
      origin_.reject(0, "it has the impossible shape ", format_tuple(array_.shape));
    }
    variable.has_minmax = array_.minmax.size() == 2 * sets_ * variable.item_size;
    if (!variable.has_minmax) array_.minmax.clear();
    return std::move(array_);
  }

 private:
  void add_block(BlockSet set) {
    const u64 item_size = array_.variable.item_size;
    if (item_size == 0) origin_.refuse("an array of strings");
    if (set.count.empty() || set.count.size() != array_.ndim) {
      origin_.reject(0, "a block has ", set.count.size(), " dimensions");
    }
    if (column_major_) {
      for (Extents* tuple : {&set.count, &set.shape, &set.start}) std::ranges::reverse(*tuple);
    }
    const std::optional<u64> size = checked_bytes(set.count, item_size);
    if (!size) origin_.reject(0, "a block has the impossible shape ", format_tuple(set.count));
    if (std::ranges::max(set.start) > kMaxExtent ||
        (*size > 0 && kind_of_set(set) == Kind::global && !fits(set.start, set.count, set.shape))) {
      origin_.reject(0, "a block lies outside the shape ", format_tuple(set.shape));
    }
    if (has_extent(set.shape)) {
      array_.shape = set.shape;
    } else {
      has_shapeless_cells_ |= *size > 0;
    }
    array_.counts.insert(array_.counts.end(), set.count.begin(), set.count.end());
    array_.starts.insert(array_.starts.end(), set.start.begin(), set.start.end());
    if (*size == 0) set.min = set.max = Bytes(item_size);
    append(array_.minmax, set.min);
    append(array_.minmax, set.max);
    add_place(std::move(set), *size);
  }

  void add_place(BlockSet set, u64 plain_size) {
    Place& place = array_.places.emplace_back(Place{set.subfile, kNoLocation, plain_size});
    place.writer = static_cast<u32>(set.subfile);
    LegacyBlock& block = array_.legacy_blocks.emplace_back();
    if (plain_size == 0) return;
    place.position = set.payload_position.value_or(kNoLocation);
    block.head_position = set.head_position.value_or(kNoLocation);
    if (set.operation) {
      place.framed = array_.variable.framed = true;
      place.size = set.operation->stored_size;
      const Codec* const codec = find_codec(set.operation->name);
      array_.may_be_lossy |= codec == nullptr || codec->is_lossy;
      block.operation = std::make_shared<const OperatorRecord>(std::move(*set.operation));
    }
    if (std::max({place.position, place.size, block.head_position}) > kMaxExtent) {
      origin_.reject(0, "a block lies beyond any file");
    }
  }

  bool column_major_;
  Region origin_;
  StoredArray array_;
  u64 sets_ = 0;
  bool has_shapeless_cells_ = false;
};

}  // namespace

StoredArray assemble_legacy_array(std::span<const IndexEntry* const> entries, u64 step,
                                  const Dialect& dialect, bool column_major) {
  ArrayAssembler assembler(*entries.front(), step, dialect, column_major);
  for (const IndexEntry* entry : entries) {
    if (entry->type_code != entries.front()->type_code) entry->sets.reject(0, "its type changes");
    const auto bytes = entry->sets.as<Bytes>();  // One read instead of many.
    for (Cursor sets(Region(bytes, entry->sets.file(), entry->sets.position())); !sets.done();) {
      assembler.add(decode_set(next_set(sets), *entry, EntryRole::variable, dialect));
    }
  }
  return std::move(assembler).finish();
}

}  // namespace bp5
