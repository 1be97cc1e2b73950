"""The CUDA source of ZFP's fixed-rate encoder, and how to launch it."""

import functools
import math
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

NAME: str = "encode_zfp"
OPTIONS: tuple[str, ...] = ("--std=c++17",)

_MOST_VALUES = 2**30
"""The kernel indexes values with 32 bits."""
_MOST_THREADS = 128
_SHARED_BYTES = 32 * 1024
"""Room for the threads' blocks at the highest rate. With their padding it stays below 48 KiB."""


class Launch(NamedTuple):
    """For `kernel((grid,), (threads,), (values, stream, *lengths))`."""

    grid: int
    threads: int
    lengths: tuple[np.int64 | np.int32, ...]


@functools.cache
def source(dtype: np.dtype[Any], ndim: int) -> str:
    """One translation unit, for float32 or float64 with 1 to 3 axes."""
    itemsize = dtype.itemsize
    folder = resources.files("bp5.device")
    encoder = folder.joinpath("zfp_encoder.hpp").read_text(encoding="utf-8")
    kernel = folder.joinpath("zfp_kernel.cu").read_text(encoding="utf-8")
    macros = {"VALUE_BYTES": itemsize, "AXES": ndim, "THREADS": _threads(itemsize, ndim)}
    definitions = "".join(f"#define BP5_{name} {value}\n" for name, value in macros.items())
    return definitions + kernel.replace('#include "zfp_encoder.hpp"\n', encoder)


def launch_for(shape: tuple[int, ...], dtype: np.dtype[Any], block_size: int) -> Launch:
    """The values must be C-contiguous, and the stream aligned to four bytes."""
    is_field = dtype in (np.float32, np.float64) and 1 <= len(shape) <= 3
    if not is_field or not 2 <= block_size < 4 ** len(shape) * dtype.itemsize:
        raise ValueError(f"the ZFP kernel cannot encode {shape} of {dtype} in {block_size} bytes")
    if not 0 < math.prod(shape) <= _MOST_VALUES:
        raise ValueError(f"the ZFP kernel takes 1 to {_MOST_VALUES} values, not the shape {shape}")
    threads = _threads(dtype.itemsize, len(shape))
    blocks = math.prod(-(-n // 4) for n in shape)
    lengths = (*(1, 1, *shape)[-3:], block_size)
    return Launch(-(-blocks // threads), threads, tuple(np.int32(n) for n in lengths))


def _threads(itemsize: int, ndim: int) -> int:
    return min(_MOST_THREADS, _SHARED_BYTES // (itemsize << (2 * ndim)))
