"""ZFP's fixed-rate encoder as a CUDA kernel, in which a thread encodes a block.

Numba widens integers to 64 bits and mixes signed with unsigned ones into floats, where the
simulator follows NumPy. The casts make both compute alike. Numba's own CUDA target cannot compile
the built-in min and max.
"""

# mypy: disable-error-code="attr-defined, no-untyped-call, untyped-decorator"

import functools
import math
from typing import Any

import numpy as np
from numba import cuda

# The format's order of a block's coefficients, from low frequencies to high, by dimensions.
# fmt: off
_ORDERS = {
    1: (0, 1, 2, 3),
    2: (0, 1, 4, 5, 2, 8, 6, 9, 3, 12, 10, 7, 13, 11, 14, 15),
    3: (0, 1, 4, 16, 20, 17, 5, 2, 8, 32, 21, 6, 18, 24, 9, 33,
        36, 3, 12, 48, 22, 25, 37, 40, 34, 10, 7, 19, 28, 13, 49, 52,
        41, 38, 26, 23, 29, 53, 11, 35, 44, 14, 50, 56, 42, 27, 39, 45,
        30, 54, 57, 60, 51, 15, 43, 46, 58, 61, 55, 31, 62, 59, 47, 63),
}
# fmt: on
_LEAST_EXPONENT = -1074
_SPARE_WORDS = 4
"""A bit plane is always coded to its end, which is less than this past the block's."""
_ONE = np.uint64(1)


@cuda.jit(device=True)
def _padded(block: int, position: int, length: int) -> int:
    """The index that fills `position` of a block, which repeats values at the array's edge."""
    index = 4 * block + position
    if index < length:
        return index
    return 4 * block if position == 3 else length - 1


@cuda.jit(device=True)
def _write(words: Any, at: int, bits: Any) -> None:
    """Sets up to 64 bits in words that began as zeros."""
    word, shift = at >> 6, at & 63
    words[word] |= bits << np.uint64(shift)
    if shift:
        words[word + 1] |= bits >> np.uint64(64 - shift)


@cuda.jit(device=True)
def _write_plane(words: Any, at: int, plane: Any, known: int, size: int) -> tuple[int, int]:
    """Gives the new position, and how many coefficients are now known to be significant.

    The known ones' bits go as they are. Then a 1 announces each further set bit, which follows
    after its zeros, and a 0 ends the plane. What the last coefficient must be is left out.
    """
    rest = plane >> np.uint64(known) if known < 64 else np.uint64(0)
    _write(words, at, plane ^ (rest << np.uint64(known & 63)))
    at += known
    while rest:
        _write(words, at, _ONE)
        at += 1
        while not rest & _ONE:
            rest >>= _ONE
            at += 1
            known += 1
        rest >>= _ONE
        known += 1
        if known < size:
            _write(words, at, _ONE)
            at += 1
    return (at + 1 if known < size else at), known


@functools.cache
def kernel_for(dtype: np.dtype[Any], ndim: int) -> Any:
    """A kernel of the values, with leading axes of 1 to make three, and a row of bytes a block."""
    size, width = 4**ndim, 8 * dtype.itemsize
    real: Any = dtype.type
    signed: Any = np.dtype(f"i{dtype.itemsize}").type
    unsigned: Any = np.dtype(f"u{dtype.itemsize}").type
    exponent_bits, bias = int(np.finfo(dtype).nexp), int(np.finfo(dtype).maxexp) - 1
    least_integer, least_normal = signed(np.iinfo(signed).min), np.finfo(dtype).tiny
    negabinary = unsigned(int("10" * (width // 2), 2))
    word_count = size * width // 64 + _SPARE_WORDS
    order = np.array(_ORDERS[ndim], np.uint8)

    @cuda.jit(device=True)
    def gather(values: Any, number: int, block: Any) -> Any:
        """Gives the greatest magnitude."""
        nz, ny, nx = values.shape
        row, x = divmod(number, (nx + 3) // 4)
        z, y = divmod(row, (ny + 3) // 4)
        largest = real(0)
        for i in range(size):
            block[i] = values[
                _padded(z, i >> 4, nz), _padded(y, (i >> 2) & 3, ny), _padded(x, i & 3, nx)
            ]
            if abs(block[i]) > largest:
                largest = abs(block[i])
        return largest

    @cuda.jit(device=True)
    def quantize(block: Any, exponent: int, integers: Any) -> None:
        shift = width - 2 - exponent
        scale = real(math.ldexp(1.0, shift if shift <= bias else 0))
        for i in range(size):
            # For a block of tiny values ZFP's scale overflows, and x86 gives the least integer.
            integers[i] = least_integer if shift > bias else signed(scale * block[i])

    @cuda.jit(device=True)
    def lift(integers: Any, first: int, stride: int) -> None:
        """ZFP's decorrelating transform of four values."""
        a, b = integers[first], integers[first + stride]
        c, d = integers[first + 2 * stride], integers[first + 3 * stride]
        outer, inner = signed(a + d) >> 1, signed(c + b) >> 1
        d, b = signed(d - outer), signed(b - inner)
        mean = signed(outer + inner) >> 1
        d = signed(signed(d + b) >> 1)
        b = signed(b - d)
        d = signed(d + (b >> 1))
        integers[first], integers[first + stride] = mean, signed(b - (d >> 1))
        integers[first + 2 * stride], integers[first + 3 * stride] = signed(inner - mean), d

    @cuda.jit(device=True)
    def transform(integers: Any, coefficients: Any) -> None:
        for axis in range(ndim):
            stride = 1 << (2 * axis)
            for line in range(size // 4):
                within = line & (stride - 1)
                lift(integers, 4 * (line - within) + within, stride)
        places = cuda.const.array_like(order)
        for i in range(size):
            coefficients[i] = unsigned(unsigned(integers[places[i]]) + negabinary) ^ negabinary

    @cuda.jit(device=True)
    def write_block(words: Any, exponent: int, coefficients: Any, budget: int) -> None:
        _write(words, 0, np.uint64(2 * (exponent + bias) + 1))
        at, known = 1 + exponent_bits, 0
        for depth in range(exponent - _LEAST_EXPONENT + 2 * ndim + 2):
            if at >= budget or depth == width:
                break
            plane, bit = np.uint64(0), np.uint64(width - 1 - depth)
            for i in range(size):
                plane |= ((np.uint64(coefficients[i]) >> bit) & _ONE) << np.uint64(i)
            at, known = _write_plane(words, at, plane, known, size)

    @cuda.jit
    def encode(values: Any, stream: Any) -> None:
        block = cuda.local.array(size, real)
        integers = cuda.local.array(size, signed)
        coefficients = cuda.local.array(size, unsigned)
        words = cuda.local.array(word_count, np.uint64)
        count, block_size = stream.shape
        for number in range(cuda.grid(1), count, cuda.gridsize(1)):
            for i in range(block_size // 8 + _SPARE_WORDS):
                words[i] = 0
            largest = gather(values, number, block)
            if largest > 0:
                exponent = math.frexp(largest)[1] if largest >= least_normal else 1 - bias
                quantize(block, exponent, integers)
                transform(integers, coefficients)
                write_block(words, exponent, coefficients, 8 * block_size)
            for i in range(block_size):
                stream[number, i] = np.uint8(words[i >> 3] >> np.uint64(8 * (i & 7)))

    return encode
