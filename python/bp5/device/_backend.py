"""All that bp5 asks of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

ZfpEncoder: TypeAlias = Callable[[Any, Any], None]
"""Queues the work that fills a new array of bytes with the stream of a C-contiguous array."""


class KernelError(Exception):
    """A kernel cannot be compiled or loaded."""


class Device(ABC):
    """One device with one stream. Within `active`, work is queued there and runs in order."""

    xp: Any
    """A module with NumPy's interface, whose arrays lie on the device."""
    has_zfp_kernel: ClassVar[bool] = True
    """False once the kernel has failed to compile."""

    @classmethod
    @abstractmethod
    def adopt(cls, value: Any) -> "tuple[Device, Any]":
        """Wait for the producer of `value`. Gives its device, and a view as an array of `xp`."""

    @classmethod
    @abstractmethod
    def new(cls, shape: tuple[int, ...], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        """An array for the user, on the caller's current device."""

    @abstractmethod
    def host_view(self, array: Any) -> NDArray[Any]:
        """The same memory as a NumPy array. Raises ValueError if the host cannot reach it."""

    @abstractmethod
    def active(self) -> AbstractContextManager[object]:
        """Selects the device and the stream for this thread."""

    @abstractmethod
    def wait(self) -> None:
        """Returns when all that was queued is done."""

    @abstractmethod
    def pinned(self, size: int) -> NDArray[np.uint8]: ...

    @abstractmethod
    def download(self, source: Any, target: NDArray[Any]) -> None:
        """Queue a copy between contiguous arrays of one shape and dtype."""

    @abstractmethod
    def upload(self, source: NDArray[Any], target: Any) -> None:
        """As `download`."""

    @abstractmethod
    def zfp_encoder(self, dtype: np.dtype[Any], ndim: int, block_size: int) -> ZfpEncoder:
        """Of fixed-rate ZFP, with `block_size` bytes for each block. Raises `KernelError`."""

    def fetch(self, array: Any) -> NDArray[Any]:
        """Copy a small array to the host, and wait for it."""
        copy = np.empty(array.shape, array.dtype)
        self.download(self.xp.ascontiguousarray(array).reshape(-1), copy.reshape(-1))
        self.wait()
        return copy


def allocation_of(array: NDArray[Any]) -> Any:
    """The managed or mapped array of Numba's that `array` is, or is a view of, if any.

    The class does not tell: NumPy gives it to results as well, such as ``array * 2``, which lie in
    ordinary memory.
    """
    owner: Any = array
    while isinstance(owner, np.ndarray):
        if hasattr(owner, "gpu_data"):
            return owner
        owner = owner.base
    return None
