"""SZ3, through pysz."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np

from bp5._base.arguments import positive
from bp5._base.extras import load
from bp5._codecs.base import Codec, Field

_MAGIC = bytes.fromhex("10f342f3")
_VERSIONS = ("3.3.2", "3.4.0")
"""Of the streams that the pysz in pyproject.toml reads. tests/data has a dataset of each."""


@dataclass(frozen=True, kw_only=True)
class Sz3(Codec):
    """Lossy compression of floating-point arrays, with the best ratios. Give one of the bounds.

    It needs the extra ``codecs``.
    """

    _name, _title, _is_lossy = "sz3", "SZ3", True

    accuracy: float | None = None
    """The greatest absolute error."""
    relative: float | None = None
    """The greatest error, as a fraction of the range of the values in a stored block."""
    chunk_size: int | str | None = "4MB"
    """A larger global or joined array is stored as blocks of at most this size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.accuracy is None) == (self.relative is None):
            raise ValueError("Sz3 needs exactly one of accuracy and relative")
        mode = "accuracy" if self.relative is None else "relative"
        positive(f"Sz3's {mode}", getattr(self, mode))

    @classmethod
    def _from_adios2(cls, parameters: dict[str, str]) -> Self:
        names = dict.fromkeys(("accuracy", "abs", "absolute"), "accuracy")
        names |= dict.fromkeys(("rel", "relative"), "relative")
        bounds: dict[str, Any] = {
            own: float(parameters.pop(name)) for name, own in names.items() if name in parameters
        }
        return cls(**(bounds or {"accuracy": 1e-4}))

    @property
    def _setting(self) -> tuple[str, float]:
        mode = "accuracy" if self.relative is None else "relative"
        return mode, float(getattr(self, mode))

    @staticmethod
    def _library() -> ModuleType:
        return load("pysz", "the SZ3 codec", "codecs")

    def _compress(
        self, plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> bytes | None:
        values, (mode, bound) = np.frombuffer(plain, dtype).reshape(shape), self._setting
        if not math.isfinite(spread := float(values.max()) - float(values.min())):
            return None
        if (bound := bound * spread if mode == "relative" else bound) == math.inf:
            return None
        pysz = self._library()
        settings = pysz.szConfig()
        settings.errorBoundMode, settings.openmp = pysz.szErrorBoundMode.ABS, False
        settings.absErrorBound = bound * (1 - 2**-20)  # SZ3 rounds the errors that it compares.
        stream = pysz.sz.compress(values, settings)[0]
        _require_known_version(stream.data)
        # Its arithmetic can overflow unnoticed, so only decoding shows that the bound holds.
        with np.errstate(all="ignore"):
            errors = np.subtract(pysz.sz.decompress(stream, dtype, shape)[0], values, dtype="f8")
        return bytes(stream) if np.abs(errors, out=errors).max() <= bound else None

    @staticmethod
    def _decompress(stream: memoryview, out: memoryview, field: Field, threads: int) -> None:
        pysz = Sz3._library()
        _require_known_version(stream)
        try:
            values, _ = pysz.sz.decompress(np.frombuffer(stream, "u1"), field.dtype, field.shape)
        except (ValueError, RuntimeError, IndexError, OverflowError) as error:
            raise ValueError(f"an SZ3 stream is damaged: {error}") from None
        np.frombuffer(out, field.dtype)[:] = values.ravel()


def _require_known_version(stream: memoryview) -> None:
    head = bytes(stream[:16])
    if (at := head.find(_MAGIC)) not in (0, 1):  # Some releases put a length in front.
        raise NotImplementedError("an SZ3 stream has no version: it is damaged, or older than 3.2")
    if (version := ".".join(map(str, head[at + 7 : at + 4 : -1]))) not in _VERSIONS:
        known = " and ".join(_VERSIONS)
        raise NotImplementedError(f"SZ3's stream version {version} is not supported, only {known}")
