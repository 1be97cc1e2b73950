#include <limits>

#include "bp5/base/minmax.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

/// Lets one test serve every ordered type.
using Wide = long double;
using WidePair = std::pair<Wide, Wide>;

constexpr Wide kWideNan = std::numeric_limits<Wide>::quiet_NaN();
constexpr Wide kWideInfinity = std::numeric_limits<Wide>::infinity();

std::vector<DType> ordered_types(DType first = DType::int8) {
  std::vector<DType> types;
  for (auto code = static_cast<u8>(first); is_ordered(DType{code}); ++code)
    types.push_back(DType{code});
  return types;
}

void store_as(DType type, std::byte* to, Wide value) {
  with_ordered_type(type, [&]<class T>(T) { store(to, static_cast<T>(value)); });
}

Bytes repeated(DType type, std::size_t count, Wide value) {
  Bytes values(count * size_of(type));
  for (std::size_t i = 0; i < count; ++i) store_as(type, &values[i * size_of(type)], value);
  return values;
}

WidePair bounds_of(DType type, const MinMax& minmax) {
  return with_ordered_type(type, [&]<class T>(T) {
    return WidePair(load<T>(minmax.bounds().data()), load<T>(&minmax.bounds()[sizeof(T)]));
  });
}

WidePair scanned(DType type, ByteSpan values) {
  MinMax minmax(type);
  minmax.update(values);
  return bounds_of(type, minmax);
}

// Wide vectors take groups of 128 bytes, portable ones a group of 64 of the rest, and a scalar loop
// what is left. This is two of the first and one each of the others, so every path is taken.
constexpr std::size_t kBytesForEveryPath = 2 * 128 + 64 + 48;

TEST(MinMax, FindsTheExtremesOfEachTypeAtEveryPosition) {
  for (const DType type : ordered_types()) {
    const std::size_t size = size_of(type);
    const std::size_t count = kBytesForEveryPath / size;
    for (std::size_t low = 0; low < count; ++low) {
      with_ordered_type(type, [&]<class T>(T) {
        const T bounds[] = {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
        Bytes values = repeated(type, count, 7);
        store(&values[low * size], bounds[0]);
        store(&values[(low + 3) % count * size], bounds[1]);
        ASSERT_EQ(scanned(type, values), WidePair(bounds[0], bounds[1]))
            << name_of(type) << " at " << low;
      });
    }
  }
}

TEST(MinMax, TakesEveryLengthAtEveryMisalignment) {
  for (const DType type : ordered_types()) {
    const std::size_t size = size_of(type);
    for (std::size_t count = 2; count * size <= kBytesForEveryPath; ++count) {
      Bytes values = repeated(type, count, 50);
      store_as(type, &values[count % 2 * (count - 1) * size], 3);
      store_as(type, &values[(count + 1) % 2 * (count - 1) * size], 100);
      for (std::size_t shift = 0; shift < 32; ++shift) {
        Bytes shifted(shift + values.size());
        std::memcpy(&shifted[shift], values.data(), values.size());
        ASSERT_EQ(scanned(type, ByteSpan(shifted).subspan(shift)), WidePair(3, 100))
            << count << " of " << name_of(type) << " after " << shift;
      }
    }
  }
}

TEST(MinMax, PiecesForEachPathAddUpToTheWhole) {
  Random random(1);
  for (const DType type : ordered_types()) {
    const std::size_t size = size_of(type);
    Bytes values(1024);
    WidePair expected(kWideInfinity, -kWideInfinity);
    for (std::size_t at = 0; at < values.size(); at += size) {
      const Wide value = random.below(size == 1 ? 128 : 30000);
      store_as(type, &values[at], value);
      expected = {std::min(expected.first, value), std::max(expected.second, value)};
    }
    for (const std::size_t piece : {16, 64, 256, 1024}) {
      MinMax minmax(type);
      for (std::size_t at = 0; at < values.size(); at += piece) {
        minmax.update(ByteSpan(values).subspan(at, piece));
      }
      EXPECT_EQ(bounds_of(type, minmax), expected) << name_of(type) << " in pieces of " << piece;
    }
  }
}

TEST(MinMax, HasNoValuesUntilItIsGivenOne) {
  for (const DType type : ordered_types()) {
    MinMax minmax(type);
    minmax.update({});
    EXPECT_FALSE(minmax.has_values());
    minmax.update(repeated(type, 1, 5));
    minmax.mark_if_only_nan();
    EXPECT_TRUE(minmax.has_values());
    EXPECT_EQ(bounds_of(type, minmax), WidePair(5, 5));
  }
}

TEST(MinMax, IgnoresNanButNotInfinity) {
  for (const DType type : ordered_types(DType::float32)) {
    const std::size_t count = kBytesForEveryPath / size_of(type);
    for (const Wide value : {Wide{-2}, kWideInfinity, -kWideInfinity}) {
      for (std::size_t i = 0; i < count; ++i) {
        Bytes values = repeated(type, count, kWideNan);
        store_as(type, &values[i * size_of(type)], value);
        ASSERT_EQ(scanned(type, values), WidePair(value, value)) << name_of(type) << " at " << i;
      }
    }
  }
}

TEST(MinMax, MarksValuesThatAreAllNan) {
  for (const DType type : ordered_types(DType::float32)) {
    MinMax minmax(type);
    minmax.update(repeated(type, 100, kWideNan));
    EXPECT_FALSE(minmax.has_values());
    minmax.mark_if_only_nan();
    EXPECT_EQ(classify_bounds(type, minmax.bounds()), BoundsState::both_nan);
  }
}

TEST(MinMax, LeavesThePaddingOfLongDoubleZero) {
  if (std::numeric_limits<long double>::digits != 64) GTEST_SKIP() << "long double has no padding";
  Bytes value = repeated(DType::long_double, 1, 1.5);
  std::memset(&value[10], 0xff, 6);
  MinMax minmax(DType::long_double);
  minmax.update(value);
  EXPECT_EQ(copy_of(minmax.bounds()), packed<u64>({u64{3} << 62, 0x3fff, u64{3} << 62, 0x3fff}));
}

TEST(MinMax, ClassifiesStoredBounds) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(classify_bounds(DType::float64, packed({1.0, 1.0})), BoundsState::valid);
  EXPECT_EQ(classify_bounds(DType::float64, packed({1.0, nan})), BoundsState::one_nan);
  EXPECT_EQ(classify_bounds(DType::float64, packed({nan, 1.0})), BoundsState::one_nan);
  EXPECT_EQ(classify_bounds(DType::int32, packed({-1, 1})), BoundsState::valid);
  EXPECT_EQ(classify_bounds(DType::uint32, packed({-1, 1})), BoundsState::reversed);
}

}  // namespace
}  // namespace bp5
