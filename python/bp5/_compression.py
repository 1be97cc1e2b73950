"""The codecs that a user can choose, and which variable gets which."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from bp5 import _codecs, _core
from bp5._base.arguments import integer, suggestion

_BLOSC_CODECS = ("blosclz", "lz4", "lz4hc", "zlib", "zstd")
_SHUFFLES = ("none", "byte", "bit")
_BLOSC_ID, _BZIP2_ID, _ZFP_ID = 0, 1, 7  # As `Operator` in cpp/bp5/format/frame.hpp.


@dataclass(frozen=True)
class Blosc:
    """Fast lossless compression.

    `codec` is lz4, lz4hc, blosclz, zlib or zstd, `level` is 0 to 9, and `shuffle` is ``"byte"``
    (or True), ``"bit"`` or ``"none"`` (or False).
    """

    codec: str = "lz4"
    level: int = 1
    shuffle: str | bool = "byte"

    def __post_init__(self) -> None:
        if self.codec not in _BLOSC_CODECS:
            raise ValueError(f"Blosc's codec must be one of {_BLOSC_CODECS}, not {self.codec!r}")
        integer("Blosc's level", self.level, 0, 9)
        if isinstance(self.shuffle, bool):
            object.__setattr__(self, "shuffle", _SHUFFLES[self.shuffle])
        if self.shuffle not in _SHUFFLES:
            raise ValueError(f"Blosc's shuffle must be one of {_SHUFFLES}, not {self.shuffle!r}")


@dataclass(frozen=True)
class Bzip2:
    """Slow lossless compression. `level` is 1 to 9."""

    level: int = 9

    def __post_init__(self) -> None:
        integer("bzip2's level", self.level, 1, 9)


@dataclass(frozen=True, kw_only=True)
class Zfp:
    """Lossy compression of floating-point arrays. Give one of the three settings."""

    accuracy: float | None = None
    """The greatest absolute error."""
    precision: int | None = None
    """The bit planes to keep, 1 to 64."""
    rate: float | None = None
    """The bits per value, up to 64."""

    def __post_init__(self) -> None:
        if sum(value is not None for value in vars(self).values()) != 1:
            raise ValueError("Zfp needs exactly one of accuracy, precision and rate")
        mode, value = self.setting
        if mode == "precision":
            integer("Zfp's precision", value, 1, 64)
        elif not isinstance(value, Real) or isinstance(value, bool):
            raise TypeError(f"Zfp's {mode} must be a number, not {value!r}")
        elif not 0 < float(value) < math.inf or (mode == "rate" and float(value) > 64):
            raise ValueError(f"Zfp's {mode} cannot be {value}")

    @property
    def setting(self) -> tuple[str, Any]:
        return next((mode, value) for mode, value in vars(self).items() if value is not None)


Codec: TypeAlias = Blosc | Bzip2 | Zfp
CodecChoice: TypeAlias = Codec | str | bool | None
Compression: TypeAlias = CodecChoice | Mapping[str, CodecChoice]
"""One codec for all arrays, or a codec for each pattern of names."""

_NAMED: dict[str, Codec | None] = {"blosc": Blosc(), "bzip2": Bzip2(), "none": None}


def codec_of(choice: object) -> Codec | None:
    if choice is None or choice is False:
        return None
    if isinstance(choice, Codec):
        return choice
    if not isinstance(choice, str):
        raise TypeError(f"compression must be a codec or its name, not {choice!r}")
    if choice.lower() == "zfp":
        raise ValueError("ZFP is lossy and has no default: pass compression=bp5.Zfp(accuracy=...)")
    if choice.lower() not in _NAMED:
        raise ValueError(f"unknown compression {choice!r}{suggestion(choice, _NAMED)}")
    return _NAMED[choice.lower()]


def takes(codec: Codec | None, dtype: np.dtype[Any]) -> bool:
    return not isinstance(codec, Zfp) or dtype.char in "fdFD"


class CompressionRules:
    """The first pattern that matches a name, with a codec that takes the dtype, decides."""

    def __init__(self, compression: Compression) -> None:
        patterns = compression if isinstance(compression, Mapping) else {"*": compression}
        if not all(isinstance(pattern, str) for pattern in patterns):
            raise TypeError("the patterns of compression must be strings")
        self._rules = [(pattern, codec_of(choice)) for pattern, choice in patterns.items()]
        self.is_empty = all(codec is None for _, codec in self._rules)

    def codec_for(self, name: str, dtype: np.dtype[Any]) -> Codec | None:
        for pattern, codec in self._rules:
            if (name == pattern or fnmatchcase(name, pattern)) and takes(codec, dtype):
                return codec
        return None


_LIBRARIES = {Blosc: ("blosc2", "Blosc"), Bzip2: ("bz2", "bzip2"), Zfp: ("zfpy", "ZFP")}


def load_library(codec: Codec | None) -> None:
    """Call this before a put, so that one which lacks it is refused and the step goes on."""
    for kind, names in _LIBRARIES.items():
        if isinstance(codec, kind):
            _codecs.library(*names)


@cache
def compressor_of(codec: Codec) -> _core.Compressor:
    if isinstance(codec, Blosc):
        settings = codec.codec, codec.level, str(codec.shuffle)
        return _core.Compressor(
            _BLOSC_ID,
            lambda plain, dtype, _: _codecs.compress_blosc(plain, dtype.itemsize, *settings),
        )
    if isinstance(codec, Bzip2):
        return _core.Compressor(
            _BZIP2_ID, lambda plain, *_: _codecs.compress_bzip2(plain, codec.level)
        )
    mode, given = codec.setting
    value = int(given) if mode == "precision" else float(given)
    return _core.Compressor(
        _ZFP_ID,
        lambda plain, dtype, shape: _codecs.compress_zfp(plain, dtype, shape, mode, value),
        mode,
        repr(value),
    )
