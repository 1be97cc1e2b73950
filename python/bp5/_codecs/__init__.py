"""The codecs that a user can choose, each in a module, and which variable gets which."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from bp5 import _core
from bp5._base.arguments import suggestion
from bp5._codecs.base import KINDS as KINDS
from bp5._codecs.base import Codec as Codec
from bp5._codecs.base import Field
from bp5._codecs.blosc import Blosc as Blosc
from bp5._codecs.bzip2 import Bzip2 as Bzip2
from bp5._codecs.png import Png as Png
from bp5._codecs.sz3 import Sz3 as Sz3
from bp5._codecs.zfp import Zfp as Zfp

CodecChoice: TypeAlias = Codec | str | bool | None
Compression: TypeAlias = CodecChoice | Mapping[str, CodecChoice]
"""One codec for all arrays, or a codec for each pattern of names."""


def codec_of(choice: object) -> Codec | None:
    if choice is None or choice is False:
        return None
    if isinstance(choice, Codec):
        return choice
    if not isinstance(choice, str):
        raise TypeError(f"compression must be a codec or its name, not {choice!r}")
    return _named(choice)


@cache
def _named(name: str) -> Codec | None:
    if name.lower() == "none":
        return None
    if (kind := KINDS.get(name.lower())) is None:
        names = [*(known for known, one in KINDS.items() if not one._is_lossy), "none"]
        lossy = (f"bp5.{one.__name__}(accuracy=...)" for one in KINDS.values() if one._is_lossy)
        raise ValueError(
            f"unknown compression {name!r}: pass {', '.join(map(repr, names))}, or a codec such as"
            f" {' or '.join(lossy)}{suggestion(name, [*KINDS, 'none'])}"
        )
    if kind._is_lossy:
        advice = f"pass compression=bp5.{kind.__name__}(accuracy=...)"
        raise ValueError(f"{kind._title} is lossy and has no default: {advice}")
    return kind()


def parse_codec(compression: Any) -> Any:
    """Adds the forms with a colon, which a command line needs, to those that `bp5.open` takes."""
    if not isinstance(compression, str) or ":" not in compression:
        return compression
    name, _, setting = compression.lower().partition(":")
    kind: Any = KINDS.get(name)
    if kind and kind._is_lossy:
        try:
            accuracy = float(setting)
        except ValueError:
            raise ValueError(f"the accuracy in {compression!r} is not a number") from None
        return kind(accuracy=accuracy)
    if kind and setting.isdecimal():
        return kind(level=int(setting))
    forms = (name + (":ACCURACY" if one._is_lossy else "[:LEVEL]") for name, one in KINDS.items())
    raise ValueError(f"BP5 takes {', '.join(forms)}, not {compression!r}")


def takes(codec: Codec | None, dtype: np.dtype[Any]) -> bool:
    return codec is None or not codec._is_lossy or dtype.char in "fdFD"


def require_taken(codec: Codec | None, dtype: np.dtype[Any], title: str) -> None:
    if codec is not None and not takes(codec, dtype):
        raise TypeError(f"{title}: {codec._title} takes floating-point values, not {dtype}")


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


def load_library(codec: Codec | None) -> None:
    """Call this before a put, so that one which lacks it is refused and the step goes on."""
    if codec is not None:
        codec._library()


@cache
def compressor_of(codec: Codec) -> _core.Compressor:
    mode, value = codec._setting
    return _core.Compressor(
        codec._name, codec._compress, mode, str(value), int(codec.chunk_size or 0)
    )


def _decompress(
    name: str,
    stream: memoryview,
    out: memoryview,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    mode: str,
    parameter: str,
    threads: int,
) -> None:
    KINDS[name]._decompress(stream, out, Field(dtype, shape, mode, parameter), threads)


_core.use_decompressor(_decompress)
