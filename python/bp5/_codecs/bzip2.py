"""bzip2, through the standard library."""

from dataclasses import KW_ONLY, dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np

from bp5 import _core
from bp5._base.arguments import integer
from bp5._base.extras import load
from bp5._codecs.base import Codec, Field

_PIECE_BYTES = 2**20
"""A block can take minutes, and can be interrupted only between pieces."""


@dataclass(frozen=True)
class Bzip2(Codec):
    """Slow lossless compression. `level` is 1 to 9."""

    _name = _title = "bzip2"

    level: int = 9
    _: KW_ONLY
    chunk_size: int | str | None = None
    """A larger global or joined array is stored as blocks of at most this size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        integer("bzip2's level", self.level, 1, 9)

    @classmethod
    def _from_adios2(cls, parameters: dict[str, str]) -> Self:
        return cls(int(parameters.pop("blocksize100k", 9)))

    @staticmethod
    def _library() -> ModuleType:
        return load("bz2", "the bzip2 codec")

    def _compress(self, plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
        stream, pieces = self._library().BZ2Compressor(self.level), []
        for begin in range(0, len(plain), _PIECE_BYTES):
            _core.heed_interrupts()
            pieces.append(stream.compress(plain[begin : begin + _PIECE_BYTES]))
        return b"".join([*pieces, stream.flush()])

    @staticmethod
    def _decompress(stream: memoryview, out: memoryview, field: Field, threads: int) -> None:
        decompressor = Bzip2._library().BZ2Decompressor()
        done, unread = 0, stream
        try:
            while not decompressor.eof:
                _core.heed_interrupts()
                piece = decompressor.decompress(unread, _PIECE_BYTES)
                unread = stream[:0]
                if done + len(piece) > len(out) or not (piece or decompressor.eof):
                    raise OSError("it has the wrong length")
                out[done : done + len(piece)] = piece
                done += len(piece)
            if done < len(out):
                raise OSError("it ends early")
        except OSError as error:
            raise ValueError(f"a bzip2 stream is damaged: {error}") from None
