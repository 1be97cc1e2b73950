"""What each codec provides."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bp5._base.arguments import byte_count

KINDS: dict[str, "type[Codec]"] = {}
"""By name. A class enters it when it is defined."""


class Field(NamedTuple):
    """What a frame says about its stream: `CodecField` of the core."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    mode: str
    parameter: str


class Codec(ABC):
    """A frozen dataclass of settings.

    The core calls `_compress` and `_decompress` from several threads, with memory that it lends
    for the one call. They raise `ValueError` for damage, and `NotImplementedError` for a sound
    stream that they cannot read.
    """

    _name: ClassVar[str]
    """As in the core's table, cpp/bp5/format/codec_table.cpp."""
    _title: ClassVar[str]
    _is_lossy: ClassVar[bool] = False
    """Such a one takes only floating-point values, and has no default settings."""
    chunk_size: int | str | None

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls._name, cls)

    def __post_init__(self) -> None:
        if self.chunk_size is not None:
            size = byte_count(f"{self._title}'s chunk_size", self.chunk_size, 2**10, 2**30)
            object.__setattr__(self, "chunk_size", size)

    @classmethod
    @abstractmethod
    def _from_adios2(cls, parameters: dict[str, str]) -> Self:
        """It takes out those that it knows. Names and values are in lower case."""

    @property
    def _setting(self) -> tuple[str, Any]:
        """The mode and its parameter, if it is lossy."""
        return "", ""

    @staticmethod
    @abstractmethod
    def _library() -> ModuleType:
        """Raises an `ImportError` that says what to install."""

    @abstractmethod
    def _compress(
        self, plain: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> bytes | None:
        """None if the values must be stored as they are."""

    @staticmethod
    @abstractmethod
    def _decompress(stream: memoryview, out: memoryview, field: Field, threads: int) -> None:
        """Fills `out`."""
