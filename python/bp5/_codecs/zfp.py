"""ZFP, through zfpy."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np

from bp5._base.arguments import integer, positive
from bp5._base.extras import load, private_name
from bp5._codecs.base import Codec, Field

_KEYWORDS = {"accuracy": "tolerance", "precision": "precision", "rate": "rate"}


@dataclass(frozen=True, kw_only=True)
class Zfp(Codec):
    """Lossy compression of floating-point arrays. Give one of the three settings."""

    _name, _title, _is_lossy = "zfp", "ZFP", True

    accuracy: float | None = None
    """The greatest absolute error."""
    precision: int | None = None
    """The bit planes to keep, 1 to 64."""
    rate: float | None = None
    """The bits per value, up to 64."""
    chunk_size: int | str | None = None
    """A larger global or joined array is stored as blocks of at most this size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(getattr(self, mode) is not None for mode in _KEYWORDS) != 1:
            raise ValueError("Zfp needs exactly one of accuracy, precision and rate")
        mode, value = self.setting
        if mode == "precision":
            integer("Zfp's precision", value, 1, 64)
        else:
            positive(f"Zfp's {mode}", value, 64 if mode == "rate" else math.inf)

    @property
    def setting(self) -> tuple[str, Any]:
        return next((mode, value) for mode in _KEYWORDS if (value := vars(self)[mode]) is not None)

    @classmethod
    def _from_adios2(cls, parameters: dict[str, str]) -> Self:
        parsers: dict[str, Any] = {"accuracy": float, "precision": int, "rate": float}
        given = parsers.keys() & parameters.keys()
        return cls(**{mode: parsers[mode](parameters.pop(mode)) for mode in given})

    @property
    def _setting(self) -> tuple[str, float]:
        mode, value = self.setting
        return mode, int(value) if mode == "precision" else float(value)

    @staticmethod
    def _library() -> ModuleType:
        return load("zfpy", "the ZFP codec")

    def _compress(
        self, plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> bytes | None:
        return compress(plain, dtype, shape, *self._setting)

    @staticmethod
    def _decompress(stream: memoryview, out: memoryview, field: Field, threads: int) -> None:
        decompress(stream, out, field)


def _least_scalable(dtype: np.dtype[Any]) -> float:
    return float(np.finfo(dtype).tiny) * 2.0 ** (8 * dtype.itemsize - 2)


def can_scale(largest: float, dtype: np.dtype[Any]) -> bool:
    """ZFP scales each group of values to integers, which overflows at both ends of the range."""
    return largest == 0 or _least_scalable(dtype) <= largest < float(np.finfo(dtype).max) / 16


def _usable_rate(rate: float, dtype: np.dtype[Any], ndim: int) -> float:
    """A group needs room for its exponent. ZFP sees to that, but not when zfpy calls it."""
    least_bits = 1 + np.finfo(dtype).nexp if dtype.kind == "f" else 1
    return max(rate, float(least_bits / 4**ndim))


def compress(
    plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...], mode: str, parameter: float
) -> bytes | None:
    """None if ZFP cannot keep its promise for these values."""
    values = np.frombuffer(plain, dtype).reshape(shape)
    largest = max(abs(float(values.min())), abs(float(values.max())))
    if not can_scale(largest, dtype):
        return None
    zfpy = Zfp._library()
    if mode == "rate":
        parameter = _usable_rate(parameter, dtype, len(shape))
    stream: bytes = zfpy.compress_numpy(values, write_header=False, **{_KEYWORDS[mode]: parameter})
    least_sure = max(largest * 2**10 * float(np.finfo(dtype).eps), _least_scalable(dtype) * 2**10)
    if mode == "accuracy" and parameter < least_sure:
        decoded = np.empty(shape, dtype)
        field = Field(dtype, shape, mode, str(parameter))
        decompress(memoryview(stream), decoded.data.cast("B"), field)
        if not np.abs(np.subtract(decoded, values, out=decoded), out=decoded).max() <= parameter:
            return None
    return stream


def decompress(stream: memoryview, out: memoryview, field: Field) -> None:
    dtype, shape, mode, parameter = field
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
        value = _usable_rate(value, dtype, len(shape))
    if 8 * len(stream) < least_bits:
        raise ValueError("a ZFP stream is damaged: it ends early")
    # ZFP reads on until it has every value, so give it as much as the longest stream would have.
    most_bits = max(8 * dtype.itemsize + 2, value + 1 if mode == "rate" else 0) * group_size + 128
    padded = np.zeros(max(len(stream), int(groups * most_bits) // 8) + 16, np.uint8)
    padded[: len(stream)] = stream
    zfpy = Zfp._library()
    without_header = private_name("zfpy", "_decompress", "the ZFP codec")
    without_header(
        padded,
        zfpy.dtype_to_ztype(dtype),
        shape,
        out=np.frombuffer(out, dtype).reshape(shape),
        **{_KEYWORDS[mode]: int(value) if mode == "precision" else value},
    )
