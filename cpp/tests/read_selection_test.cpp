#include <numeric>

#include "bp5/read/selection.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

constexpr u64 kUnpicked = ~u64{0};

/// A block and a selection, each anywhere in an array of 10 cells a side.
struct RandomPick {
  explicit RandomPick(Random& random) {
    const u64 ndim = 1 + random.below(3);
    const u64 listed = random.below(2 * ndim);
    for (u64 axis = 0; axis < ndim; ++axis) {
      block.start.push_back(random.below(4));
      block.count.push_back(random.below(7));
      if (axis == listed) {
        for (u64 index = 0; index < 10; index += 1 + random.below(3)) list.push_back(index);
        selection.push_back({.count = list.size(), .list = list.data()});
      } else {
        selection.push_back({random.below(4), 1 + random.below(7), 1 + random.below(4) / 2});
      }
      shape.push_back(selection.back().count);
    }
  }

  /// For each cell of the result, the number of the block's cell that belongs there.
  Extents model() const {
    Extents result(volume(shape));
    for (u64 i = 0; i < result.size(); ++i) {
      u64 rest = i;
      u64 stride = 1;
      for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        const u64 index = selection[axis][rest % shape[axis]];
        if (index < block.start[axis] || index >= block.stop(axis)) {
          result[i] = kUnpicked;
          break;
        }
        result[i] += (index - block.start[axis]) * stride;
        stride *= block.count[axis];
      }
    }
    return result;
  }

  Box block;
  Extents list;
  Selection selection;
  Extents shape;
};

TEST(Pick, AgreesWithACellByCellModel) {
  Random random(1);
  int direct_reads = 0;
  int scatters = 0;
  for (int round = 0; round < 3000; ++round) {
    SCOPED_TRACE(round);
    const RandomPick sample(random);
    const Extents expected = sample.model();
    Extents wanted = expected;
    std::erase(wanted, kUnpicked);
    const auto pick = Pick::of(sample.selection, sample.block.start, sample.block.count);
    ASSERT_EQ(pick.has_value(), !wanted.empty());
    if (!pick) continue;

    Extents cells(volume(sample.block.count));
    std::iota(cells.begin(), cells.end(), 0);
    Extents result(expected.size(), kUnpicked);
    MutableView out{Layout::row_major(sample.shape, 8),
                    reinterpret_cast<std::byte*>(result.data())};
    const bool is_reversed = random.below(3) == 0;
    if (is_reversed) {
      out.data += 8 * (result.size() - 1);
      for (std::ptrdiff_t& stride : out.strides) stride = -stride;
    }

    const u64 gap = random.below(2) * random.below(20);
    const u64 unit = 1 + random.below(2) * random.below(8);
    u64 end = 0;
    u64 cells_read = 0;
    for (CellRange rest : pick->ranges(gap, unit)) {
      ASSERT_TRUE(end == 0 || rest.begin > end + gap);
      end = rest.end;
      ASSERT_LE(end, cells.size());
      ASSERT_TRUE(rest.begin % unit == 0 && (end % unit == 0 || end == cells.size()));
      cells_read += end - rest.begin;
      while (rest.begin < end) {  // The reader cuts ranges anywhere.
        const CellRange range{rest.begin, std::min(end, rest.begin + 1 + random.below(40))};
        rest.begin = range.end;
        const auto is_within = [&](u64 cell) { return cell >= range.begin && cell < range.end; };
        ASSERT_EQ(pick->touches(range), std::ranges::any_of(wanted, is_within));
        const Extents piece(&cells[range.begin], cells.data() + range.end);
        if (std::byte* const target = pick->direct_target(range, out)) {
          std::memcpy(target, piece.data(), 8 * piece.size());
          ++direct_reads;
        } else {
          pick->scatter(range, reinterpret_cast<const std::byte*>(piece.data()), out);
          ++scatters;
        }
      }
    }
    if (is_reversed) std::ranges::reverse(result);
    ASSERT_EQ(result, expected);
    ASSERT_TRUE(gap > 0 || unit > 1 || cells_read == wanted.size());
  }
  EXPECT_GT(direct_reads, 500);
  EXPECT_GT(scatters, 500);
}

TEST(Axis, AHugeStepDoesNotOverflow) {
  const Axis axis{.start = 3, .count = 1, .step = ~u64{0}};
  EXPECT_EQ(axis.count_below(3), 0U);
  EXPECT_EQ(axis.count_below(10), 1U);
}

}  // namespace
}  // namespace bp5
