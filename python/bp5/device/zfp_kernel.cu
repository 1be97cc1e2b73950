// Each thread encodes one ZFP block into shared memory. Then the threads store their part of the
// stream together. _zfp_kernel.py defines BP5_VALUE_BYTES, BP5_AXES and BP5_THREADS.

#include "zfp_encoder.hpp"

namespace bp5::zfp {

using BlockEncoder = Encoder<BP5_VALUE_BYTES, BP5_AXES>;
using Value = BlockEncoder::Value;
using Word = BlockEncoder::Word;

// An odd length puts the same word of neighboring threads in different banks.
using EncodedBlock = Word[BlockEncoder::kMostWords | 1];

// The widest load is of 16 bytes.
struct alignas(16) Row {
  Value values[4];
};

BP5_INLINE Uint32 blocks_along(Uint32 length) { return (length + 3) / 4; }

// The index that fills `position` of a block, which repeats values at the array's edge.
BP5_INLINE Uint32 padded(Uint32 first, Uint32 position, Uint32 length) {
  if (first + position < length) return first + position;
  return position == 3 ? first : length - 1;
}

// Neighboring threads have neighboring blocks, so a warp reads each row from consecutive addresses.
BP5_INLINE void load_block(const Value* values, Uint32 nz, Uint32 ny, Uint32 nx, Uint32 number,
                           BlockEncoder::Block& block) {
  const Uint32 line = BP5_AXES > 1 ? number / blocks_along(nx) : 0;
  const Uint32 layer = BP5_AXES > 2 ? line / blocks_along(ny) : 0;
  const Uint32 x = 4 * (number - line * blocks_along(nx));
  const Uint32 y = 4 * (line - layer * blocks_along(ny));
  const Uint32 z = 4 * layer;
  const auto start_of = [=](int row) {
    return values + (padded(z, row / 4, nz) * ny + padded(y, row % 4, ny)) * nx;
  };
  const bool rows_are_aligned = reinterpret_cast<Uint64>(values) % alignof(Row) == 0 &&
                                (BP5_AXES == 1 || nx * sizeof(Value) % alignof(Row) == 0);
  if (rows_are_aligned && x + 4 <= nx) {
    BP5_UNROLL
    for (int row = 0; row < BlockEncoder::kSize / 4; ++row) {
      const Row loaded = *reinterpret_cast<const Row*>(start_of(row) + x);
      BP5_UNROLL
      for (int i = 0; i < 4; ++i) block[4 * row + i] = loaded.values[i];
    }
  } else {
    BP5_UNROLL
    for (int i = 0; i < BlockEncoder::kSize; ++i) block[i] = start_of(i / 4)[padded(x, i % 4, nx)];
  }
}

// The stream's bytes from `offset`, as far as they lie in one word of one block.
BP5_INLINE Uint32 bytes_from(const EncodedBlock* blocks, Uint32 block_size, Uint32 offset) {
  const Uint32 within = offset % block_size;
  const Word word = blocks[offset / block_size][within / sizeof(Word)];
  return static_cast<Uint32>(word >> (8 * (within % sizeof(Word))));
}

// Neighboring threads store neighboring words. `target` is aligned to them.
BP5_INLINE void store_blocks(const EncodedBlock* blocks, Uint32 count, Uint32 block_size,
                             unsigned char* target) {
  const Uint32 size = count * block_size;
  for (Uint32 offset = 4 * threadIdx.x; offset + 4 <= size; offset += 4 * BP5_THREADS) {
    Uint32 word = bytes_from(blocks, block_size, offset);
    if (block_size % 4 != 0) {
      word &= 0xff;
      BP5_UNROLL
      for (int i = 1; i < 4; ++i) {
        word |= (bytes_from(blocks, block_size, offset + i) & 0xff) << (8 * i);
      }
    }
    *reinterpret_cast<Uint32*>(target + offset) = word;
  }
  const Uint32 leftover = size / 4 * 4 + threadIdx.x;
  if (leftover < size) {
    target[leftover] = static_cast<unsigned char>(bytes_from(blocks, block_size, leftover));
  }
}

}  // namespace bp5::zfp

// Missing leading axes have length 1. There are at most 2^30 values, so their indices fit 32 bits.
extern "C" __global__ void __launch_bounds__(BP5_THREADS)
    encode_zfp(const bp5::zfp::Value* __restrict__ values, unsigned char* __restrict__ stream,
               int nz, int ny, int nx, int block_size) {
  using namespace bp5::zfp;
  __shared__ EncodedBlock encoded[BP5_THREADS];

  const Uint32 first = blockIdx.x * BP5_THREADS;
  const Uint32 remaining = blocks_along(nz) * blocks_along(ny) * blocks_along(nx) - first;
  const Uint32 count = remaining < BP5_THREADS ? remaining : BP5_THREADS;
  if (threadIdx.x < count) {
    BlockEncoder::Block block;
    load_block(values, nz, ny, nx, first + threadIdx.x, block);
    BlockEncoder::encode(block, encoded[threadIdx.x], block_size);
  }
  __syncthreads();
  store_blocks(encoded, count, block_size, stream + Uint64{first} * block_size);
}
