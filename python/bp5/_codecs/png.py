"""PNG, through imagecodecs. The rows of pixels, one after another, are the block's bytes."""

import struct
from dataclasses import KW_ONLY, dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np

from bp5._base.arguments import integer
from bp5._base.extras import load
from bp5._codecs.base import Codec, Field

_MOST_PIXELS = 10**6
"""Along each side. libpng refuses more, in ADIOS2 too."""
_HEADER = struct.Struct(">16xIIBB")
_CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}
"""By colour type."""


@dataclass(frozen=True)
class Png(Codec):
    """Lossless compression for images, which takes any dtype. `level` is 0 to 9.

    It needs the extra ``codecs``.
    """

    _name, _title = "png", "PNG"

    level: int = 1
    _: KW_ONLY
    chunk_size: int | str | None = None
    """A larger global or joined array is stored as blocks of at most this size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        integer("PNG's level", self.level, 0, 9)

    @classmethod
    def _from_adios2(cls, parameters: dict[str, str]) -> Self:
        for name in ("color_type", "bit_depth"):  # The dtype and the shape tell them.
            parameters.pop(name, None)
        return cls(int(parameters.pop("compression_level", 1)))

    @staticmethod
    def _library() -> ModuleType:
        return load("imagecodecs", "the PNG codec", "codecs")

    def _compress(
        self, plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> bytes | None:
        is_colour = dtype.itemsize == 1 and len(shape) > 2 and shape[-1] <= 4
        channels = shape[-1] if is_colour else min(dtype.itemsize, 4)
        width = shape[-2] if is_colour else shape[-1] * dtype.itemsize // channels
        if not (width := _allowed_width(width, len(plain) // channels)):
            return None
        image = np.frombuffer(plain, "u1").reshape(-1, width, channels)
        return bytes(self._library().png_encode(image, self.level))

    @staticmethod
    def _decompress(stream: memoryview, out: memoryview, field: Field, threads: int) -> None:
        library = Png._library()
        try:
            width, height, depth, colours = _HEADER.unpack_from(stream)
            if colours == 3 or depth in (1, 2, 4):
                raise NotImplementedError("a PNG with a palette, or under 8 bits, is not supported")
            if width * height * _CHANNELS.get(colours, 0) * depth != 8 * len(out):
                raise ValueError(f"{width} by {height} pixels are not {len(out)} bytes")
            image = library.png_decode(stream)
            np.frombuffer(out, f">u{depth // 8}")[:] = image.ravel()
        except (struct.error, ValueError, library.PngError) as error:
            raise ValueError(f"a PNG image is damaged: {error}") from None


def _allowed_width(wanted: int, pixels: int) -> int:
    """The nearest that makes whole rows within the limits, or 0 if none does."""
    if max(wanted, pixels // wanted) <= _MOST_PIXELS:
        return wanted
    widths = np.arange(-(-pixels // _MOST_PIXELS), _MOST_PIXELS + 1)
    fitting: list[int] = widths[pixels % widths == 0].tolist()
    return min(fitting, key=lambda width: abs(width - wanted), default=0)
