"""Blosc, through blosc2."""

from dataclasses import KW_ONLY, dataclass
from functools import cache
from types import ModuleType
from typing import Any, Self

import numpy as np

from bp5._base.arguments import integer
from bp5._base.extras import load
from bp5._codecs.base import Codec, Field

_CODECS = ("blosclz", "lz4", "lz4hc", "zlib", "zstd")
_SHUFFLES = ("none", "byte", "bit")
_FILTERS = {"none": "NOFILTER", "byte": "SHUFFLE", "bit": "BITSHUFFLE"}
_MOST_BLOCK_BYTES = 2**20
"""Repeats are found only within a block, and Blosc's own choice can be a quarter of this."""


@dataclass(frozen=True)
class Blosc(Codec):
    """Fast lossless compression.

    `codec` is lz4, lz4hc, blosclz, zlib or zstd, `level` is 0 to 9, and `shuffle` is ``"byte"``
    (or True), ``"bit"`` or ``"none"`` (or False).
    """

    _name, _title = "blosc", "Blosc"

    codec: str = "lz4"
    level: int = 1
    shuffle: str | bool = "byte"
    _: KW_ONLY
    chunk_size: int | str | None = None
    """The least that a read decompresses. By default 256 KiB to 1 MiB, by the block's size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.codec not in _CODECS:
            raise ValueError(f"Blosc's codec must be one of {_CODECS}, not {self.codec!r}")
        integer("Blosc's level", self.level, 0, 9)
        if isinstance(self.shuffle, bool):
            object.__setattr__(self, "shuffle", _SHUFFLES[self.shuffle])
        if self.shuffle not in _SHUFFLES:
            raise ValueError(f"Blosc's shuffle must be one of {_SHUFFLES}, not {self.shuffle!r}")

    @classmethod
    def _from_adios2(cls, parameters: dict[str, str]) -> Self:
        shuffle = parameters.pop("doshuffle", "shuffle").removeprefix("blosc_")
        shuffles = {"shuffle": "byte", "bitshuffle": "bit", "noshuffle": "none"}
        level = int(parameters.pop("clevel", 1))
        return cls(parameters.pop("compressor", "blosclz"), level, shuffles.get(shuffle, shuffle))

    @staticmethod
    @cache
    def _library() -> ModuleType:
        blosc2 = load("blosc2", "the Blosc codec")
        blosc2.set_releasegil(True)
        return blosc2

    def _compress(self, plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
        blosc2 = self._library()
        chunk: bytes = blosc2.compress2(
            plain,
            typesize=dtype.itemsize,
            codec=blosc2.Codec[self.codec.upper()],
            clevel=self.level,
            filters=[blosc2.Filter[_FILTERS[str(self.shuffle)]]],
            filters_meta=[0],
            blocksize=min(len(plain), _MOST_BLOCK_BYTES),
            nthreads=1,
        )
        return chunk

    @staticmethod
    def _decompress(stream: memoryview, out: memoryview, field: Field, threads: int) -> None:
        try:
            # Starting threads costs more than a short chunk does.
            threads = min(threads, 1 + len(out) // (2 * _MOST_BLOCK_BYTES))
            Blosc._library().decompress2(stream, out, nthreads=threads)
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"a Blosc chunk is damaged: {error}") from None
