"""The calls to the compression libraries, which load on first use.

The core calls these from several threads, with memory that it lends for the one call.
"""

import functools
import importlib
import math
from types import ModuleType
from typing import Any

import numpy as np

_ZFP_KEYWORDS = {"accuracy": "tolerance", "precision": "precision", "rate": "rate"}


@functools.cache
def library(module: str, codec: str) -> ModuleType:
    try:
        loaded = importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"the {codec} codec needs the package {module}: {error}") from error
    if module == "blosc2":
        loaded.set_releasegil(True)
    return loaded


def compress_blosc(plain: memoryview, itemsize: int, codec: str, level: int, shuffle: str) -> bytes:
    blosc2 = library("blosc2", "Blosc")
    filters = {"none": "NOFILTER", "byte": "SHUFFLE", "bit": "BITSHUFFLE"}
    chunk: bytes = blosc2.compress2(
        plain,
        typesize=itemsize,
        codec=blosc2.Codec[codec.upper()],
        clevel=level,
        filters=[blosc2.Filter[filters[shuffle]]],
        filters_meta=[0],
        nthreads=1,
    )
    return chunk


def decompress_blosc(chunk: memoryview, out: memoryview, threads: int) -> None:
    try:
        library("blosc2", "Blosc").decompress2(chunk, out, nthreads=threads)
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"a Blosc chunk is damaged: {error}") from None


def compress_bzip2(plain: memoryview, level: int) -> bytes:
    stream: bytes = library("bz2", "bzip2").compress(plain, level)
    return stream


def decompress_bzip2(stream: memoryview, out: memoryview) -> None:
    decompressor = library("bz2", "bzip2").BZ2Decompressor()
    done, unread = 0, stream
    try:
        while not decompressor.eof:
            piece = decompressor.decompress(unread, 2**20)
            unread = stream[:0]
            if done + len(piece) > len(out) or not (piece or decompressor.eof):
                raise OSError("it has the wrong length")
            out[done : done + len(piece)] = piece
            done += len(piece)
        if done < len(out):
            raise OSError("it ends early")
    except OSError as error:
        raise ValueError(f"a bzip2 stream is damaged: {error}") from None


def _least_scalable(dtype: np.dtype[Any]) -> float:
    return float(np.finfo(dtype).tiny) * 2.0 ** (8 * dtype.itemsize - 2)


def zfp_can_scale(largest: float, dtype: np.dtype[Any]) -> bool:
    """ZFP scales each group of values to integers, which overflows at both ends of the range."""
    return largest == 0 or _least_scalable(dtype) <= largest < float(np.finfo(dtype).max) / 16


def _zfp_rate(rate: float, dtype: np.dtype[Any], ndim: int) -> float:
    """A group needs room for its exponent. ZFP sees to that, but not when zfpy calls it."""
    least_bits = 1 + np.finfo(dtype).nexp if dtype.kind == "f" else 1
    return max(rate, float(least_bits / 4**ndim))


def compress_zfp(
    plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...], mode: str, parameter: float
) -> bytes | None:
    """None if ZFP cannot keep its promise for these values."""
    values = np.frombuffer(plain, dtype).reshape(shape)
    largest = max(abs(float(values.min())), abs(float(values.max())))
    if not zfp_can_scale(largest, dtype):
        return None
    zfpy = library("zfpy", "ZFP")
    if mode == "rate":
        parameter = _zfp_rate(parameter, dtype, len(shape))
    stream: bytes = zfpy.compress_numpy(
        values, write_header=False, **{_ZFP_KEYWORDS[mode]: parameter}
    )
    least_sure = max(largest * 2**10 * float(np.finfo(dtype).eps), _least_scalable(dtype) * 2**10)
    if mode == "accuracy" and parameter < least_sure:
        decoded = np.empty(shape, dtype)
        decompress_zfp(
            memoryview(stream), decoded.data.cast("B"), dtype, shape, mode, str(parameter)
        )
        if not np.abs(np.subtract(decoded, values, out=decoded), out=decoded).max() <= parameter:
            return None
    return stream


def decompress_zfp(
    stream: memoryview,
    out: memoryview,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    mode: str,
    parameter: str,
) -> None:
    try:
        value = float(parameter)
    except ValueError:
        value = math.nan
    groups = math.prod(-(-n // 4) for n in shape)
    group_size = 4 ** len(shape)
    least_bits = groups * max(1, int(value * group_size) if mode == "rate" and value <= 1024 else 1)
    if not 0 <= value < (math.inf if mode == "accuracy" else 1025):
        raise ValueError(f"a ZFP frame is damaged: its {mode} is {parameter!r}")
    if mode == "rate":
        value = _zfp_rate(value, dtype, len(shape))
    if 8 * len(stream) < least_bits:
        raise ValueError("a ZFP stream is damaged: it ends early")
    # ZFP reads on until it has every value, so give it as much as the longest stream would have.
    most_bits = max(8 * dtype.itemsize + 2, value + 1 if mode == "rate" else 0) * group_size + 128
    padded = np.zeros(max(len(stream), int(groups * most_bits) // 8) + 16, np.uint8)
    padded[: len(stream)] = stream
    zfpy = library("zfpy", "ZFP")
    zfpy._decompress(
        padded,
        zfpy.dtype_to_ztype(dtype),
        shape,
        out=np.frombuffer(out, dtype).reshape(shape),
        **{_ZFP_KEYWORDS[mode]: int(value) if mode == "precision" else value},
    )
