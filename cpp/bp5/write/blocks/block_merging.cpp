#include "bp5/write/blocks/block_merging.hpp"

#include <atomic>
#include <map>

#include "bp5/base/system.hpp"
#include "bp5/storage/shared_memory.hpp"
#include "bp5/write/blocks/box_clustering.hpp"

namespace bp5 {
namespace {

/// What all ranks of a node know of a pending block.
struct Piece {
  std::size_t member = 0;  ///< Its rank, within the node.
  std::size_t index = 0;   ///< Among that rank's pending blocks.
  Box box;
  u64 offset = 0;  ///< From its member's edge, if it goes to another rank.
};

struct Merge {
  std::size_t member = 0;
  Box box;
  std::vector<Piece> pieces;
};

struct MergePlan {
  std::vector<Merge> merges;
  /// Where the pieces that each member hands over begin in the shared memory, and where it ends.
  Extents edges;
};

/// The blocks of one variable.
struct Candidates {
  std::string manner;
  u64 item_size = 0;
  bool is_uniform = true;
  std::vector<Piece> pieces;
  std::vector<Box> boxes;
};

/// Blocks that differ in this are not merged: their ranks disagree, or some are to be lossy.
std::string manner_of(const PendingBlock& block) {
  const Compressor* const compressor = block.compressor.get();
  std::string manner(text_of(std::as_bytes(std::span(block.slot->entry.shape))));
  manner += name_of(block.input.dtype, block.input.marker);
  if (compressor == nullptr || !compressor->codec->is_lossy) return manner;
  return concat(manner, compressor->codec->name, compressor->mode, compressor->parameter);
}

Bytes describe_blocks(const std::vector<PendingBlock>& blocks) {
  Bytes out;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const PendingBlock& block = blocks[index];
    if (!block.is_mergeable()) continue;
    put_sized(out, bytes_of(block.slot->variable().name));
    put_sized(out, bytes_of(manner_of(block)));
    put<u64>(out, size_of(block.input.dtype));
    put<u64>(out, index);
    put_sized(out, std::as_bytes(std::span(block.start)));
    put_sized(out, std::as_bytes(block.input.view.shape()));
  }
  return out;
}

std::map<std::string, Candidates> candidates_of(const Messages& members) {
  constexpr std::string_view kField = "block";
  std::map<std::string, Candidates> variables;
  for (std::size_t member = 0; member < members.size(); ++member) {
    for (Cursor cursor(message_region(members[member])); !cursor.done();) {
      Candidates& variable = variables[cursor.sized(kField).as<std::string>()];
      const auto manner = cursor.sized(kField).as<std::string>();
      if (variable.pieces.empty()) variable.manner = manner;
      variable.is_uniform &= manner == variable.manner;
      variable.item_size = cursor.get<u64>(kField);
      variable.pieces.push_back({member, cursor.get<u64>(kField)});
      variable.boxes.push_back(
          {cursor.sized(kField).as<Extents>(), cursor.sized(kField).as<Extents>()});
    }
  }
  return variables;
}

/// Every member makes the same plan.
MergePlan plan_merges(const Messages& members, u64 limit) {
  MergePlan plan{.edges = {kLargestPage}};  // The first page counts the members that have joined.
  Extents loads(members.size());
  Extents handed_over(members.size());
  for (const auto& [name, variable] : candidates_of(members)) {
    if (!variable.is_uniform) continue;
    for (const BoxCluster& cluster : cluster_boxes(variable.boxes, limit / variable.item_size)) {
      if (cluster.size() == 1) continue;
      Merge& merge = plan.merges.emplace_back(
          Merge{variable.pieces[cluster[0]].member, bounding_box(variable.boxes, cluster)});
      for (const std::size_t i : cluster) {
        Piece& piece = merge.pieces.emplace_back(variable.pieces[i]);
        piece.box = variable.boxes[i];
        if (loads[piece.member] < loads[merge.member]) merge.member = piece.member;
      }
      loads[merge.member] += volume(merge.box.count) * variable.item_size;
      for (Piece& piece : merge.pieces) {
        if (piece.member == merge.member) continue;
        piece.offset = handed_over[piece.member];
        handed_over[piece.member] += round_up(volume(piece.box.count) * variable.item_size, 16);
      }
    }
  }
  for (const u64 size : handed_over)
    plan.edges.push_back(round_up(plan.edges.back() + size, kLargestPage));
  return plan;
}

class MergedSource final : public ArraySource {
 public:
  MergedSource(Box box, std::vector<PendingBlock> parts)
      : box_(std::move(box)), parts_(std::move(parts)) {}

  ByteSpan cells_from(u64 offset) override {
    if (whole_.empty()) assemble();
    return whole_.subspan(offset);
  }

 private:
  void assemble() {
    const u64 item_size = size_of(parts_[0].input.dtype);
    const MutableBytes bytes = memory_.take(volume(box_.count) * item_size);
    const MutableView target{Layout::row_major(box_.count, item_size), bytes.data()};
    Scratch converted;
    for (PendingBlock& part : std::exchange(parts_, {})) {
      InputArray& input = part.input;
      if (input.source || input.is_big_endian || input.view.item_size != item_size) {
        std::byte* const stored = converted.take(input.stored_size()).data();
        input.load(0, input.view.cells(), stored);
        input = input.relocated(stored);
      }
      Box place{part.start, {input.view.shape().begin(), input.view.shape().end()}};
      for (std::size_t axis = 0; axis < place.ndim(); ++axis) place.start[axis] -= box_.start[axis];
      copy(input.view, target.part(place));
    }
    whole_ = bytes;
  }

  Box box_;
  std::vector<PendingBlock> parts_;
  Scratch memory_;
  ByteSpan whole_;
};

InputArray input_like(const InputArray& model, ExtentSpan count, const std::byte* data) {
  return {{Layout::row_major(count, size_of(model.dtype)), data}, model.dtype, model.marker};
}

void carry_out(const MergePlan& plan, std::size_t member, std::vector<PendingBlock>& blocks,
               const std::shared_ptr<SharedMemory>& segment) {
  for (const Merge& merge : plan.merges) {
    std::vector<PendingBlock> parts;
    PendingBlock* place = nullptr;
    for (const Piece& piece : merge.pieces) {
      if (piece.member != member) continue;
      if (place == nullptr) place = &blocks[piece.index];
      parts.push_back(std::exchange(blocks[piece.index], {}));
    }
    if (merge.member != member || place == nullptr) continue;
    const PendingBlock model = parts[0];
    for (const Piece& piece : merge.pieces) {
      if (piece.member == member) continue;
      const std::byte* const cells = segment->data() + plan.edges[piece.member] + piece.offset;
      parts.push_back(
          {model.slot, piece.box.start, input_like(model.input, piece.box.count, cells), segment});
    }
    *place = {model.slot, merge.box.start, input_like(model.input, merge.box.count, nullptr),
              nullptr, model.compressor};
    place->input.source = std::make_shared<MergedSource>(merge.box, std::move(parts));
  }
  std::erase_if(blocks, [](const PendingBlock& block) { return block.slot == nullptr; });
}

void hand_over(const MergePlan& plan, std::size_t member, const std::vector<PendingBlock>& blocks,
               const SharedMemory& segment) {
  const MutableBytes own(segment.data() + plan.edges[member],
                         segment.data() + plan.edges[member + 1]);
  populate_pages(own);
  for (const Merge& merge : plan.merges) {
    for (const Piece& piece : merge.pieces) {
      if (piece.member != member || merge.member == member) continue;
      const InputArray& input = blocks[piece.index].input;
      input.load(0, input.view.cells(), &own[piece.offset]);
    }
  }
}

}  // namespace

void merge_within_rank(std::vector<PendingBlock>& blocks, u64 limit) {
  carry_out(plan_merges({describe_blocks(blocks)}, limit), 0, blocks, nullptr);
}

void merge_within_node(std::vector<PendingBlock>& blocks, u64 limit, Team& team,
                       const std::string& segment_name) {
  const Messages members = team.share_within_node(describe_blocks(blocks));
  std::size_t member = team.rank() - team.node_leader();
  MergePlan plan;
  std::shared_ptr<SharedMemory> segment;
  const auto joined = [&]() -> std::atomic<u64>& {
    return *reinterpret_cast<std::atomic<u64>*>(segment->data());
  };
  const auto join = [&] {
    plan = plan_merges(members, limit);
    segment = std::make_shared<SharedMemory>(concat(segment_name, "-", team.node_leader()),
                                             plan.edges.back());
    ++joined();
    return Bytes();
  };
  const auto fill_segment = [&] {
    segment->forget_name();
    if (joined() != members.size()) fail(Fault::unsupported, "the ranks share no memory");
    hand_over(plan, member, blocks, *segment);
    return Bytes();
  };
  try {
    team.run({.activity = "merging blocks", .contribute = join, .aborts = true});
    team.run({.activity = "merging blocks", .contribute = fill_segment, .aborts = true});
  } catch (const std::exception&) {
    if (team.is_broken()) throw;
    segment.reset();
    member = 0;
    plan = plan_merges({describe_blocks(blocks)}, limit);
  }
  carry_out(plan, member, blocks, segment);
}

}  // namespace bp5
