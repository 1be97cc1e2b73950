#include <numeric>

#include "bp5/base/view.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

/// An array with its own memory, which ends at its outermost cells.
struct StridedArray {
  Layout layout;
  Bytes memory;
  std::ptrdiff_t origin = 0;

  View view() const { return {layout, memory.data() + origin}; }
  MutableView mutable_view() { return {layout, memory.data() + origin}; }

  /// The model: where the cell with this row-major number lies.
  std::byte* cell(u64 number) {
    std::ptrdiff_t offset = origin;
    for (std::size_t axis = layout.ndim; axis-- > 0; number /= layout.lengths[axis]) {
      offset += static_cast<std::ptrdiff_t>(number % layout.lengths[axis]) * layout.strides[axis];
    }
    return memory.data() + offset;
  }

  Bytes cells(u64 begin, u64 end) {
    Bytes result((end - begin) * layout.item_size);
    for (u64 i = begin; i < end; ++i) {
      std::memcpy(&result[(i - begin) * layout.item_size], cell(i), layout.item_size);
    }
    return result;
  }
};

/// Axes may be permuted, reversed, padded and, if `broadcast`, of stride zero.
StridedArray random_array(Random& random, ExtentSpan shape, std::size_t item_size, bool broadcast) {
  StridedArray array{Layout::row_major(shape, item_size)};
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random.below(2) == 0) {
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random.below(i)]);
  }
  u64 size = item_size;
  for (const std::size_t axis : order) {
    u64 stride = size + (random.below(4) == 0 ? random.below(2 * item_size + 1) : 0);
    if (broadcast && random.below(6) == 0) stride = 0;
    const u64 reach = stride * (std::max<u64>(shape[axis], 1) - 1);
    const bool reversed = random.below(4) == 0;
    array.layout.strides[axis] = static_cast<std::ptrdiff_t>(stride) * (reversed ? -1 : 1);
    if (reversed) array.origin += static_cast<std::ptrdiff_t>(reach);
    size += reach;
  }
  array.memory = random.bytes(size);
  return array;
}

Extents random_shape(Random& random) {
  constexpr u64 kLongest[] = {1, 100, 40, 11, 5, 4};
  Extents shape(random.below(std::size(kLongest)));
  for (u64& length : shape) {
    length = random.below(40) == 0 ? 0 : 1 + random.below(kLongest[shape.size()]);
  }
  return shape;
}

std::size_t random_item_size(Random& random) {
  constexpr std::size_t kSizes[] = {1, 2, 3, 4, 8, 16, 24};
  return kSizes[random.below(std::size(kSizes))];
}

TEST(View, CopyMatchesTheModelAndLeavesGapsAlone) {
  for (u64 seed = 0; seed < 600; ++seed) {
    Random random(seed);
    const Extents shape = random_shape(random);
    const std::size_t item_size = random_item_size(random);
    StridedArray from = random_array(random, shape, item_size, true);
    StridedArray to = random_array(random, shape, item_size, false);
    StridedArray model = to;
    for (u64 i = 0; i < volume(shape); ++i) std::memcpy(model.cell(i), from.cell(i), item_size);
    copy(from.view(), to.mutable_view());
    ASSERT_EQ(to.memory, model.memory) << "seed " << seed;
  }
}

TEST(View, CopyOfLongItemsMatchesTheModelAtAnyAlignment) {
  for (u64 seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const Extents shape{1 + random.below(3), 1 + random.below(6)};
    const std::size_t item_size = 100 + random.below(2500);
    StridedArray from = random_array(random, shape, item_size, true);
    StridedArray to = random_array(random, shape, item_size, false);
    StridedArray model = to;
    for (u64 i = 0; i < volume(shape); ++i) std::memcpy(model.cell(i), from.cell(i), item_size);
    copy(from.view(), to.mutable_view(), seed % 2 == 0 ? Stores::streamed : Stores::cached);
    ASSERT_EQ(to.memory, model.memory) << "seed " << seed;
  }
}

TEST(View, FillMatchesTheModel) {
  for (u64 seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const Extents shape = random_shape(random);
    const Bytes item = random.bytes(random_item_size(random));
    StridedArray to = random_array(random, shape, item.size(), false);
    StridedArray model = to;
    for (u64 i = 0; i < volume(shape); ++i) std::memcpy(model.cell(i), item.data(), item.size());
    fill(to.mutable_view(), item);
    ASSERT_EQ(to.memory, model.memory) << "seed " << seed;
  }
}

TEST(View, GatherMatchesTheModel) {
  for (u64 seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const Extents shape = random_shape(random);
    StridedArray from = random_array(random, shape, random_item_size(random), true);
    const u64 end = random.below(volume(shape) + 1);
    const u64 begin = random.below(end + 1);
    Bytes gathered((end - begin) * from.layout.item_size);
    gather(from.view(), begin, end, gathered.data());
    ASSERT_EQ(gathered, from.cells(begin, end)) << "seed " << seed;
  }
}

TEST(View, GathersFortranOrderInBands) {
  Random random(1);
  for (const Extents& shape : {Extents{37, 5, 71}, {1100, 27}, {3, 700}, {700, 3}, {9, 4, 3, 19}}) {
    for (const std::size_t item_size : {1, 4, 8, 16}) {
      StridedArray from{Layout::row_major(shape, item_size),
                        random.bytes(volume(shape) * item_size)};
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const u64 cells_before = volume(ExtentSpan(shape).first(axis));
        from.layout.strides[axis] = static_cast<std::ptrdiff_t>(cells_before * item_size);
      }
      const u64 cells = volume(shape);
      const Bytes expected = from.cells(0, cells);
      for (const u64 band : {cells, cells / 3 + 1, u64{500}}) {
        Bytes gathered(expected.size());
        for (u64 at = 0; at < cells; at += band) {
          gather(from.view(), at, std::min(at + band, cells), &gathered[at * item_size]);
        }
        ASSERT_EQ(gathered, expected) << format_tuple(shape) << ", " << item_size << ", " << band;
      }
    }
  }
}

TEST(View, CopiesTheMostDimensions) {
  Random random(2);
  Extents shape(kMaxDims, 1);
  for (std::size_t axis = 1; axis < kMaxDims; axis += 3) shape[axis] = 2;
  StridedArray from = random_array(random, shape, 2, true);
  StridedArray to = random_array(random, shape, 2, false);
  copy(from.view(), to.mutable_view());
  EXPECT_EQ(to.cells(0, volume(shape)), from.cells(0, volume(shape)));
}

TEST(View, NarrowsWithAStep) {
  View letters{Layout::row_major(Extents{3, 5}, 1), bytes_of("abcdefghijklmno").data()};
  letters.narrow(0, 1, 2);
  letters.narrow(1, 0, 3, 2);
  Bytes gathered(6);
  gather(letters, 0, 6, gathered.data());
  EXPECT_EQ(text_of(gathered), "fhjkmo");
}

TEST(View, IsRowMajorWhileItsCellsAreAdjacent) {
  const Bytes memory(96);
  const View whole{Layout::row_major(Extents{3, 4}, 8), memory.data()};
  EXPECT_TRUE(whole.is_row_major());
  EXPECT_TRUE(whole.part({{1, 0}, {2, 4}}).is_row_major());
  EXPECT_TRUE(whole.part({{1, 1}, {1, 2}}).is_row_major());
  EXPECT_FALSE(whole.part({{1, 1}, {2, 2}}).is_row_major());
}

}  // namespace
}  // namespace bp5
