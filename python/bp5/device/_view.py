"""Tells where an array lies, and gives device arrays of all libraries one interface."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import tiles
from bp5.device._backend import Device, allocation_of
from bp5.device._casts import cast, widened
from bp5.device._select import backend

Memory: TypeAlias = Literal["host", "device"] | None

_CAST_CELLS = 2**20
_DLPACK_CUDA, _DLPACK_MANAGED = 2, 13
_ON_HOST = frozenset({np.ndarray, float, int, str, list, tuple, type(None)})


class DeviceArray:
    """A view of an array on a device. Each method returns when the device has finished."""

    def __init__(self, device: Device, array: Any) -> None:
        self.device, self.array = device, array
        self.shape: tuple[int, ...] = tuple(array.shape)
        self.dtype: np.dtype[Any] = array.dtype
        self.ndim: int = array.ndim
        self.size: int = array.size
        self.flags, self.strides = array.flags, array.strides

    def _derive(self, make: Callable[[], Any]) -> "DeviceArray":
        with self.device.active():
            array = make()
            self.device.wait()
        return DeviceArray(self.device, array)

    def _work_tiles(self) -> list[tuple[Any, ...]]:
        """Indices of parts that stay small in the widest dtype."""
        return [(*box, ...) for box in tiles(self.shape, _CAST_CELLS)]

    def copy(self) -> "DeviceArray":
        return self._derive(lambda: self.array.copy(order="C"))

    def astype(self, dtype: np.dtype[Any]) -> "DeviceArray":
        xp = self.device.xp

        def converted() -> Any:
            result = xp.empty(self.shape, dtype)
            for index in self._work_tiles():
                result[index] = cast(xp, self.array[index], dtype)
            return result

        return self._derive(converted)

    def reshape(self, shape: Sequence[int]) -> "DeviceArray":
        return self._derive(lambda: self.array.reshape(tuple(shape)))

    def broadcast_to(self, shape: Sequence[int]) -> "DeviceArray":
        return self._derive(lambda: self.device.xp.broadcast_to(self.array, tuple(shape)))

    def equals(self, other: "DeviceArray") -> bool:
        """`other` has the same shape."""
        xp = self.device.xp
        with self.device.active():
            return all(
                xp.array_equal(widened(xp, self.array[index]), widened(xp, other.array[index]))
                for index in self._work_tiles()
            )

    def get(self) -> NDArray[Any]:
        """A copy on the host."""
        with self.device.active():
            return self.device.fetch(self.array)

    def set(self, values: NDArray[Any]) -> None:
        """Take the values of a host array of the same shape."""
        from bp5.device._pipeline import upload

        upload(self.device, self.array, lambda box, cells: np.copyto(cells, values[box], "unsafe"))

    @staticmethod
    def new(shape: tuple[int, ...], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        """An empty CuPy array, on the current device."""
        if dtype.kind not in "biufc" or dtype.char in "gG":
            raise TypeError(f"a device cannot hold values of {dtype}")
        return backend().new(shape, dtype, order)

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        raise TypeError("a device array is not copied to the host unasked: call get()")


def _is_on_device(value: Any) -> bool:
    if hasattr(value, "__cuda_ndarray__"):  # Numba's.
        return not isinstance(value, np.ndarray) or allocation_of(value) is not None
    if hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
        with suppress(BufferError, TypeError, ValueError):  # DLPack cannot describe every array.
            return value.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_MANAGED)
    return hasattr(value, "__cuda_array_interface__")


def _is_read_only(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.flags.writeable
    interface = getattr(value, "__cuda_array_interface__", None)
    return interface is not None and bool(interface["data"][1])


def locate(value: Any, memory: Memory = None, *, is_out: bool = False) -> Any:
    """A `DeviceArray` if `value` is on a device, once its producer is done. Otherwise `value`.

    `memory` says how to reach managed or pinned memory, which both sides can. With `is_out`, a
    read-only device array is refused.
    """
    if memory is None and type(value) in _ON_HOST:
        return value
    if memory not in (None, "host", "device"):
        raise ValueError(f'memory must be "host", "device" or None, not {memory!r}')
    if not isinstance(value, DeviceArray):
        if not _is_on_device(value):
            if memory != "device":
                is_bare = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
                return np.from_dlpack(value) if is_bare else value
            if not isinstance(value, np.ndarray) or np.ma.isMaskedArray(value):
                raise TypeError(f"a {type(value).__name__} cannot be reached from a device")
        if is_out and _is_read_only(value):
            raise ValueError("out is read-only")
        value = DeviceArray(*backend().adopt(value))
    return value.device.host_view(value.array) if memory == "host" else value
