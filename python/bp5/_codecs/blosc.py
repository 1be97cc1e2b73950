"""Blosc, through blosc2."""

from dataclasses import dataclass
from functools import cache
from types import ModuleType

from bp5 import _core
from bp5._base.arguments import integer
from bp5._base.extras import load

_OPERATOR = 0
_CODECS = ("blosclz", "lz4", "lz4hc", "zlib", "zstd")
_SHUFFLES = ("none", "byte", "bit")
_FILTERS = {"none": "NOFILTER", "byte": "SHUFFLE", "bit": "BITSHUFFLE"}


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
        if self.codec not in _CODECS:
            raise ValueError(f"Blosc's codec must be one of {_CODECS}, not {self.codec!r}")
        integer("Blosc's level", self.level, 0, 9)
        if isinstance(self.shuffle, bool):
            object.__setattr__(self, "shuffle", _SHUFFLES[self.shuffle])
        if self.shuffle not in _SHUFFLES:
            raise ValueError(f"Blosc's shuffle must be one of {_SHUFFLES}, not {self.shuffle!r}")


@cache
def library() -> ModuleType:
    blosc2 = load("blosc2", "the Blosc codec")
    blosc2.set_releasegil(True)
    return blosc2


def compressor(codec: Blosc) -> _core.Compressor:
    return _core.Compressor(
        _OPERATOR, lambda plain, dtype, _: compress(plain, dtype.itemsize, codec)
    )


def compress(plain: memoryview, itemsize: int, codec: Blosc) -> bytes:
    blosc2 = library()
    chunk: bytes = blosc2.compress2(
        plain,
        typesize=itemsize,
        codec=blosc2.Codec[codec.codec.upper()],
        clevel=codec.level,
        filters=[blosc2.Filter[_FILTERS[str(codec.shuffle)]]],
        filters_meta=[0],
        nthreads=1,
    )
    return chunk


def decompress(chunk: memoryview, out: memoryview, threads: int) -> None:
    try:
        library().decompress2(chunk, out, nthreads=threads)
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"a Blosc chunk is damaged: {error}") from None
