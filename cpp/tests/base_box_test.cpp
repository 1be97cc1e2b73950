#include "bp5/base/box.hpp"
#include "bp5/base/limits.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

/// The row-major numbers in `shape` of the cells of `box`.
Extents cell_numbers(const Box& box, ExtentSpan shape) {
  Extents numbers{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Extents longer;
    for (const u64 number : numbers) {
      for (u64 i = box.start[axis]; i < box.stop(axis); ++i)
        longer.push_back(number * shape[axis] + i);
    }
    numbers = std::move(longer);
  }
  return numbers;
}

auto overlap_among(const std::vector<Box>& boxes) {
  std::vector<BoxView> views(boxes.size());
  std::ranges::transform(boxes, views.begin(), view_of);
  return find_overlap(views);
}

TEST(Box, CheckedBytesRefusesWhatIsTooLarge) {
  EXPECT_EQ(checked_bytes({}, 8), 8U);
  EXPECT_EQ(checked_bytes(Extents{3, 5}, 4), 60U);
  EXPECT_EQ(checked_bytes(Extents{3, 0}, 4), 0U);
  EXPECT_EQ(checked_bytes(Extents{kMaxExtent}, 1), kMaxExtent);
  EXPECT_FALSE(checked_bytes(Extents{kMaxExtent}, 2));
  EXPECT_FALSE(checked_bytes(Extents{u64{1} << 32, u64{1} << 32}, 1));
  EXPECT_FALSE(checked_bytes(Extents{0, kMaxExtent + 1}, 1));
}

TEST(Box, FitsDoesNotWrapAround) {
  EXPECT_TRUE(fits(Extents{1, 4}, Extents{2, 0}, Extents{3, 4}));
  EXPECT_FALSE(fits(Extents{1, 2}, Extents{2, 3}, Extents{3, 4}));
  EXPECT_FALSE(fits(Extents{5}, Extents{0}, Extents{4}));
  EXPECT_FALSE(fits(Extents{2}, Extents{~u64{0}}, Extents{4}));
}

TEST(Box, EveryRangeSplitsIntoFewBoxesInOrder) {
  for (const Extents& shape : {Extents{}, {7}, {4, 5}, {3, 1, 4}, {3, 2, 3, 2}}) {
    for (u64 end = 0; end <= volume(shape); ++end) {
      for (u64 begin = 0; begin <= end; ++begin) {
        const std::vector<Box> boxes = boxes_of_range(shape, begin, end);
        ASSERT_LT(boxes.size(), std::max<std::size_t>(2 * shape.size(), 2));
        u64 next = begin;
        for (const Box& box : boxes) {
          ASSERT_TRUE(fits(box.start, box.count, shape));
          for (const u64 number : cell_numbers(box, shape)) ASSERT_EQ(number, next++);
        }
        ASSERT_EQ(next, end);
      }
    }
  }
}

TEST(Box, FindOverlapAgreesWithPaintingTheCells) {
  for (u64 seed = 0; seed < 1500; ++seed) {
    Random random(seed);
    const Extents shape(random.below(4), 8);
    std::vector<Box> boxes(random.below(10));
    std::vector<u32> painters(volume(shape));
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      for (const u64 length : shape) {
        boxes[i].count.push_back(random.below(5));
        boxes[i].start.push_back(random.below(length - boxes[i].count.back() + 1));
      }
      for (const u64 number : cell_numbers(boxes[i], shape)) painters[number] |= 1U << i;
    }
    if (const auto found = overlap_among(boxes)) {
      const u32 both = 1U << found->first | 1U << found->second;
      ASSERT_LT(found->first, found->second);
      ASSERT_TRUE(std::ranges::any_of(painters, [&](u32 cell) { return (cell & both) == both; }))
          << "seed " << seed;
    } else {
      ASSERT_TRUE(std::ranges::all_of(painters, [](u32 cell) { return std::popcount(cell) < 2; }))
          << "seed " << seed;
    }
  }
}

TEST(Box, FindOverlapHandlesBoxesThatNoPlaneSeparates) {
  std::vector<Box> pinwheel{
      {{0, 0}, {1, 2}}, {{0, 2}, {2, 1}}, {{2, 1}, {1, 2}}, {{1, 0}, {2, 1}}, {{1, 1}, {1, 1}}};
  EXPECT_FALSE(overlap_among(pinwheel));
  pinwheel[4].count[1] = 2;
  EXPECT_EQ(overlap_among(pinwheel), (std::pair<std::size_t, std::size_t>(1, 4)));
}

TEST(Box, TuplesPrintAsInPython) {
  EXPECT_EQ(format_tuple({}), "()");
  EXPECT_EQ(format_tuple(Extents{4}), "(4,)");
  EXPECT_EQ(format_tuple(Extents{4, 0, 12}), "(4, 0, 12)");
}

}  // namespace
}  // namespace bp5
