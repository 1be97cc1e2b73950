#include "bp5/base/minmax.hpp"

#include <limits>

#include "bp5/base/processor.hpp"

namespace bp5 {
namespace {

// A comparison with NaN is false, so the forms below keep the bound and skip the NaN.
template <class T>
[[gnu::always_inline]] inline void widen_bounds(const T& least, const T& greatest, T& low,
                                                T& high) {
  low = least < low ? least : low;
  high = greatest > high ? greatest : high;
}

template <class T, std::size_t Width>
struct VectorOf {
  using Type [[gnu::vector_size(Width)]] = T;
};

/// Scans whole groups of vectors of `Width` bytes, and returns the bytes that are left.
template <class T, std::size_t Width>
[[gnu::always_inline]] inline ByteSpan scan_vectors(ByteSpan values, T& low, T& high) {
  using Vector = typename VectorOf<T, Width>::Type;
  constexpr std::size_t kChains = 4;  // Independent ones hide the latency of the comparison.
  if (values.size() < kChains * Width) return values;
  Vector lows[kChains];
  Vector highs[kChains];
  for (std::size_t chain = 0; chain < kChains; ++chain) {
    lows[chain] = Vector{} + low;
    highs[chain] = Vector{} + high;
  }
  for (; values.size() >= kChains * Width; values = values.subspan(kChains * Width)) {
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      Vector vector;
      std::memcpy(&vector, values.data() + chain * Width, Width);
      widen_bounds(vector, vector, lows[chain], highs[chain]);
    }
  }
  for (std::size_t chain = 1; chain < kChains; ++chain) {
    widen_bounds(lows[chain], highs[chain], lows[0], highs[0]);
  }
  for (std::size_t lane = 0; lane < Width / sizeof(T); ++lane) {
    widen_bounds<T>(lows[0][lane], highs[0][lane], low, high);
  }
  return values;
}

template <class T>
BP5_WIDE_VECTORS ByteSpan scan_wide_vectors(ByteSpan values, T& low, T& high) {
  return scan_vectors<T, 32>(values, low, high);
}

template <class T>
void scan(ByteSpan values, T& low, T& high) {
  if constexpr (!std::is_same_v<T, long double>) {
    if (has_wide_vectors()) values = scan_wide_vectors(values, low, high);
    values = scan_vectors<T, 16>(values, low, high);
  }
  for (std::size_t at = 0; at < values.size(); at += sizeof(T)) {
    const T value = load<T>(&values[at]);
    widen_bounds(value, value, low, high);
  }
}

template <class T>
void store_bounds(std::byte* to, const T& low, const T& high) {
  // An x87 long double has 6 bytes of padding, which must stay zero for files to be reproducible.
  constexpr std::size_t kSize =
      std::numeric_limits<T>::digits == 64 && sizeof(T) == 16 ? 10 : sizeof(T);
  std::memcpy(to, &low, kSize);
  std::memcpy(to + sizeof(T), &high, kSize);
}

}  // namespace

MinMax::MinMax(DType type) : type_(type) {
  with_ordered_type(type_, [this]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      store_bounds<T>(bounds_.data(), Limits::infinity(), -Limits::infinity());
    } else {
      store_bounds<T>(bounds_.data(), Limits::max(), Limits::lowest());
    }
  });
}

void MinMax::update(ByteSpan values) {
  with_ordered_type(type_, [&]<class T>(T) {
    T low = load<T>(bounds_.data());
    T high = load<T>(bounds_.data() + sizeof(T));
    scan(values, low, high);
    store_bounds(bounds_.data(), low, high);
  });
}

bool MinMax::has_values() const { return classify_bounds(type_, bounds()) == BoundsState::valid; }

void MinMax::mark_if_only_nan() {
  if (has_values()) return;
  with_ordered_type(type_, [this]<class T>(T) {
    if constexpr (std::numeric_limits<T>::has_quiet_NaN) {
      const T nan = std::numeric_limits<T>::quiet_NaN();
      store_bounds(bounds_.data(), nan, nan);
    }
  });
}

BoundsState classify_bounds(DType type, ByteSpan bounds) {
  return with_ordered_type(type, [&]<class T>(T) {
    const T low = load<T>(bounds.data());
    const T high = load<T>(bounds.data() + sizeof(T));
    if (low <= high) return BoundsState::valid;
    if (low > high) return BoundsState::reversed;
    return low != low && high != high ? BoundsState::both_nan : BoundsState::one_nan;
  });
}

}  // namespace bp5
