// ZFP's fixed-rate encoder for one block. NVRTC has no standard headers, so none is included.
//
// Values arrive as the bits of floats, because CuPy compiles with subnormals flushed to zero.
// Integers are unsigned, so that sums wrap. Loops over a block are unrolled on a GPU, where an
// array stays in registers only if all its indices are constants.

#ifndef BP5_ZFP_ENCODER_HPP_
#define BP5_ZFP_ENCODER_HPP_

#ifdef __CUDACC__
#define BP5_INLINE __device__ __forceinline__
#define BP5_UNROLL _Pragma("unroll")
#else
#define BP5_INLINE inline
#define BP5_UNROLL
#endif

namespace bp5::zfp {

using Uint32 = unsigned int;
using Uint64 = unsigned long long;

template <int kBytes>
struct Format;

template <>
struct Format<4> {
  using Unsigned = Uint32;
  using Signed = int;
  static constexpr int kExponentBits = 8;
};

template <>
struct Format<8> {
  using Unsigned = Uint64;
  using Signed = long long;
  static constexpr int kExponentBits = 11;
};

#ifdef __CUDACC__
BP5_INLINE int trailing_zeros(Uint32 bits) { return __clz(__brev(bits)); }
BP5_INLINE int trailing_zeros(Uint64 bits) { return __clzll(__brevll(bits)); }
#else
BP5_INLINE int trailing_zeros(Uint32 bits) { return __builtin_ctz(bits); }
BP5_INLINE int trailing_zeros(Uint64 bits) { return __builtin_ctzll(bits); }
#endif

// Gathers bits, the lowest first, and stores each word once.
template <typename Word>
class BitWriter {
 public:
  BP5_INLINE BitWriter(Word* words, int bytes) : words_(words), budget_(8 * bytes) {}

  // `count` is at most a word's width, and the bits above it are zeros.
  BP5_INLINE void write(Word bits, int count) {
    const Uint32 used = position_ % kWidth;
    pending_ |= bits << used;
    if (used + count >= kWidth) {
      words_[position_ / kWidth] = pending_;
      pending_ = bits >> 1 >> (kWidth - 1 - used);  // One shift by the whole width is undefined.
    }
    position_ += count;
  }

  BP5_INLINE bool is_full() const { return position_ >= budget_; }

  BP5_INLINE void pad_with_zeros() {
    for (Uint32 i = position_ / kWidth; i * kWidth < budget_; ++i) {
      words_[i] = pending_;
      pending_ = 0;
    }
  }

 private:
  static constexpr Uint32 kWidth = 8 * sizeof(Word);

  Word* words_;
  Uint32 budget_;
  Uint32 position_ = 0;
  Word pending_ = 0;
};

template <int kValueBytes, int kAxes>
class Encoder {
 public:
  static constexpr int kSize = 1 << (2 * kAxes);
  using Value = typename Format<kValueBytes>::Unsigned;
  using Block = Value[kSize];
  // Holds a bit plane, and is the unit of the output.
  using Word = typename Format<(kSize > 32 ? 8 : 4)>::Unsigned;
  // The last plane is coded to its end, which takes at most two bits a value.
  static constexpr int kMostWords = (kSize * kValueBytes + kSize / 4) / sizeof(Word) + 1;

  // Overwrites `block`. The first `bytes` of `words`, fewer than the block's own, are the result.
  static BP5_INLINE void encode(Block& block, Word* words, int bytes) {
    BitWriter<Word> writer(words, bytes);
    const Value largest = largest_magnitude(block);
    if (largest != 0) {
      const int exponent = biased_exponent(largest);
      // A set bit, then the exponent for a fraction below 1, where a float's is below 2.
      writer.write(2 * (exponent + 1) + 1, 1 + kExponentBits);
      quantize(block, exponent);
      decorrelate(block);
      Block coefficients;
      reorder_as_negabinary(block, coefficients);
      write_planes(writer, coefficients, plane_count(exponent));
    }
    writer.pad_with_zeros();
  }

 private:
  using Signed = typename Format<kValueBytes>::Signed;
  static constexpr int kWidth = 8 * kValueBytes;
  static constexpr int kExponentBits = Format<kValueBytes>::kExponentBits;
  static constexpr int kFractionBits = kWidth - 1 - kExponentBits;
  static constexpr Value kSignBit = Value{1} << (kWidth - 1);
  static constexpr int kPlanesAtOnce = kSize < 8 ? kSize : 8;

  static BP5_INLINE int biased_exponent(Value value) {
    return static_cast<int>((value & ~kSignBit) >> kFractionBits);
  }

  static BP5_INLINE Value largest_magnitude(const Block& block) {
    Value largest = 0;
    BP5_UNROLL
    for (int i = 0; i < kSize; ++i) {
      const Value magnitude = block[i] & ~kSignBit;
      largest = magnitude > largest ? magnitude : largest;
    }
    return largest;
  }

  // Scales the largest magnitude to just below 2^(kWidth - 2), and rounds toward zero.
  static BP5_INLINE void quantize(Block& block, int largest_exponent) {
    constexpr int kLeadingBit = kWidth - 3;
    constexpr Value kImplicitBit = Value{1} << kFractionBits;
    // For a block of tiny values ZFP's scale overflows, and x86 gives the least integer.
    const bool overflows = largest_exponent < kLeadingBit;
    BP5_UNROLL
    for (int i = 0; i < kSize; ++i) {
      const int exponent = biased_exponent(block[i]);
      const Value fraction = block[i] & (kImplicitBit - 1);
      const Value significand = exponent == 0 ? fraction << 1 : fraction | kImplicitBit;
      const int gap = largest_exponent - exponent;
      const Value magnitude =
          significand << (kLeadingBit - kFractionBits) >> (gap < kWidth - 1 ? gap : kWidth - 1);
      const Value integer = block[i] & kSignBit ? 0 - magnitude : magnitude;
      block[i] = overflows ? kSignBit : integer;
    }
  }

  static BP5_INLINE Value half(Value integer) {
    return static_cast<Value>(static_cast<Signed>(integer) >> 1);
  }

  // ZFP's decorrelating transform of four values.
  static BP5_INLINE void lift(Value& a, Value& b, Value& c, Value& d) {
    const Value outer = half(a + d);
    const Value inner = half(b + c);
    a = half(outer + inner);
    c = inner - a;
    b -= inner;
    d = half(d - outer + b);
    b -= d;
    d += half(b);
    b -= half(d);
  }

  static BP5_INLINE void decorrelate(Block& block) {
    BP5_UNROLL
    for (int axis = 0; axis < kAxes; ++axis) {
      const int stride = 1 << (2 * axis);
      BP5_UNROLL
      for (int line = 0; line < kSize / 4; ++line) {
        const int i = line / stride * 4 * stride + line % stride;
        lift(block[i], block[i + stride], block[i + 2 * stride], block[i + 3 * stride]);
      }
    }
  }

  // The format orders coefficients from low frequencies to high.
  static BP5_INLINE void reorder_as_negabinary(const Block& block, Block& coefficients) {
    // clang-format off
    constexpr unsigned char kOrders[3][64] = {
        {0, 1, 2, 3},
        {0, 1, 4, 5, 2, 8, 6, 9, 3, 12, 10, 7, 13, 11, 14, 15},
        {0, 1, 4, 16, 20, 17, 5, 2, 8, 32, 21, 6, 18, 24, 9, 33,
         36, 3, 12, 48, 22, 25, 37, 40, 34, 10, 7, 19, 28, 13, 49, 52,
         41, 38, 26, 23, 29, 53, 11, 35, 44, 14, 50, 56, 42, 27, 39, 45,
         30, 54, 57, 60, 51, 15, 43, 46, 58, 61, 55, 31, 62, 59, 47, 63}};
    // clang-format on
    constexpr Value kOddBits = ~Value{0} / 3 * 2;
    BP5_UNROLL
    for (int i = 0; i < kSize; ++i) {
      coefficients[i] = (block[kOrders[kAxes - 1][i]] + kOddBits) ^ kOddBits;
    }
  }

  // ZFP leaves out the planes far below the least double.
  static BP5_INLINE int plane_count(int exponent) {
    constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
    constexpr int kLeastExponent = -1074;
    const int count = exponent + 1 - kBias - kLeastExponent + 2 * (kAxes + 1);
    return count < kWidth ? count : kWidth;
  }

  // Makes bit i of `planes[j]` the bit `lowest + j` of coefficient i. The bits are laid out as
  // square matrices side by side, which are all transposed together.
  static BP5_INLINE void extract_planes(const Block& coefficients, int lowest,
                                        Word (&planes)[kPlanesAtOnce]) {
    BP5_UNROLL
    for (int row = 0; row < kPlanesAtOnce; ++row) {
      planes[row] = 0;
      BP5_UNROLL
      for (int first = 0; first < kSize; first += kPlanesAtOnce) {
        const Word bits = static_cast<Word>(coefficients[first + row] >> lowest);
        planes[row] |= (bits & ((1 << kPlanesAtOnce) - 1)) << first;
      }
    }
    swap_corners<1>(planes);
    swap_corners<2>(planes);
    if constexpr (kPlanesAtOnce == 8) swap_corners<4>(planes);
  }

  // Swaps the two quarters off the diagonal of every square of bits whose side is 2 * kSide.
  template <int kSide>
  static BP5_INLINE void swap_corners(Word (&rows)[kPlanesAtOnce]) {
    constexpr Word kLowColumns = ~Word{0} / ((1 << kSide) + 1);
    BP5_UNROLL
    for (int pair = 0; pair < kPlanesAtOnce / 2; ++pair) {
      const int row = pair / kSide * 2 * kSide + pair % kSide;
      const Word difference = ((rows[row] >> kSide) ^ rows[row + kSide]) & kLowColumns;
      rows[row] ^= difference << kSide;
      rows[row + kSide] ^= difference;
    }
  }

  // The bits of the `known` significant coefficients go as they are. Then a 1 announces each
  // further set bit, which follows after its zeros, and a 0 ends the plane. What the last
  // coefficient must be is left out.
  static BP5_INLINE void write_plane(BitWriter<Word>& writer, Word plane, int& known) {
    if (known == kSize) {
      writer.write(plane, kSize);
      return;
    }
    Word rest = plane >> known;
    writer.write((plane ^ (rest << known)) | (Word{rest != 0} << known), known + 1);
    while (rest != 0) {
      const int zeros = trailing_zeros(rest);
      rest = rest >> zeros >> 1;
      known += zeros + 1;
      const bool is_last = known == kSize;
      const Word bit_and_announcement = rest != 0 ? 0b11 : 0b01;
      writer.write(is_last ? 0 : bit_and_announcement << zeros, is_last ? zeros : zeros + 2);
    }
  }

  // Extracts a few planes at a time, because the budget seldom reaches the low ones.
  static BP5_INLINE void write_planes(BitWriter<Word>& writer, const Block& coefficients,
                                      int count) {
    int known = 0;
    for (int depth = 0; depth < count && !writer.is_full(); depth += kPlanesAtOnce) {
      Word planes[kPlanesAtOnce];
      extract_planes(coefficients, kWidth - kPlanesAtOnce - depth, planes);
      BP5_UNROLL
      for (int i = 0; i < kPlanesAtOnce; ++i) {
        if (depth + i < count && !writer.is_full()) {
          write_plane(writer, planes[kPlanesAtOnce - 1 - i], known);
        }
      }
    }
  }
};

}  // namespace bp5::zfp

#endif  // BP5_ZFP_ENCODER_HPP_
