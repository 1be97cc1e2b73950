"""bzip2, through the standard library."""

from dataclasses import dataclass
from functools import partial

from bp5 import _core
from bp5._base.arguments import integer
from bp5._base.extras import load

_OPERATOR = 1
_PIECE_BYTES = 2**20
"""A block can take minutes, and can be interrupted only between pieces."""

library = partial(load, "bz2", "the bzip2 codec")


@dataclass(frozen=True)
class Bzip2:
    """Slow lossless compression. `level` is 1 to 9."""

    level: int = 9

    def __post_init__(self) -> None:
        integer("bzip2's level", self.level, 1, 9)


def compressor(codec: Bzip2) -> _core.Compressor:
    return _core.Compressor(_OPERATOR, lambda plain, *_: compress(plain, codec.level))


def compress(plain: memoryview, level: int) -> bytes:
    stream, pieces = library().BZ2Compressor(level), []
    for begin in range(0, len(plain), _PIECE_BYTES):
        _core.heed_interrupts()
        pieces.append(stream.compress(plain[begin : begin + _PIECE_BYTES]))
    return b"".join([*pieces, stream.flush()])


def decompress(stream: memoryview, out: memoryview) -> None:
    decompressor = library().BZ2Decompressor()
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
