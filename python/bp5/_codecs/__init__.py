"""The codecs that a user can choose, and which variable gets which.

Each has a module with `library`, `compressor` and `decompress`. The core calls the last two from
several threads, with memory that it lends for the one call. Their operator numbers are those of
cpp/bp5/format/frame.hpp.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from bp5 import _core
from bp5._base.arguments import suggestion
from bp5._codecs import blosc, bzip2, zfp
from bp5._codecs.blosc import Blosc as Blosc
from bp5._codecs.bzip2 import Bzip2 as Bzip2
from bp5._codecs.zfp import Zfp as Zfp

MODULES: dict[type, ModuleType] = {Blosc: blosc, Bzip2: bzip2, Zfp: zfp}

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


def _module_of(codec: Codec) -> ModuleType:
    return next(module for kind, module in MODULES.items() if isinstance(codec, kind))


def load_library(codec: Codec | None) -> None:
    """Call this before a put, so that one which lacks it is refused and the step goes on."""
    if codec is not None:
        _module_of(codec).library()


@cache
def compressor_of(codec: Codec) -> _core.Compressor:
    compressor: _core.Compressor = _module_of(codec).compressor(codec)
    return compressor
