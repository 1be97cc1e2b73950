"""A CUDA device. CuPy views every library's arrays and moves them, and Numba runs kernels."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Literal

import cupy  # type: ignore[import-not-found]
import cupyx  # type: ignore[import-not-found]
import numpy as np
from numpy.typing import NDArray

from bp5.device._backend import Device

_THREADS_PER_BLOCK = 128
_LEAST_BLOCKS = 128  # Numba warns of a smaller grid.


def _require_gpu() -> None:
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise RuntimeError(
            f"device arrays need a GPU, with NVIDIA's driver installed ({error})"
        ) from error


def _view_interface(interface: dict[str, Any], owner: object) -> Any:
    """CuPy waits for the interface's stream. It would copy an array of another device."""
    number = cupy.cuda.runtime.getDevice()
    if 0 not in interface["shape"]:
        attributes = cupy.cuda.runtime.pointerGetAttributes(interface["data"][0])
        if attributes.type == cupy.cuda.runtime.memoryTypeUnregistered:
            raise ValueError("the array is in neither device, managed nor pinned memory")
        number = attributes.device
    with cupy.cuda.Device(number):
        return cupy.asarray(SimpleNamespace(__cuda_array_interface__=interface, owner=owner))


def _view(value: Any) -> Any:
    if isinstance(value, cupy.ndarray):
        return value
    # Numba's managed arrays inherit NumPy's DLPack, which knows of no stream.
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return cupy.from_dlpack(value)  # The producer makes the current stream wait for its own.
    if hasattr(value, "__cuda_array_interface__"):
        return _view_interface(value.__cuda_array_interface__, value)
    return _view_interface(value.__array_interface__, value)


class CupyDevice(Device):
    xp = cupy

    def __init__(self, number: int) -> None:
        self._number = number
        with cupy.cuda.Device(number):
            self._stream = cupy.cuda.Stream(non_blocking=True)

    @classmethod
    def adopt(cls, value: Any) -> tuple[Device, Any]:
        _require_gpu()
        array = _view(value)
        with cupy.cuda.Device(array.device.id):
            cupy.cuda.get_current_stream().synchronize()
            cupy.cuda.Stream.null.synchronize()  # Where producers work that name no stream.
        return _numbered(array.device.id), array

    @classmethod
    def new(cls, shape: tuple[int, ...], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        _require_gpu()
        return cupy.empty(shape, dtype, order=order)

    def host_view(self, array: Any) -> NDArray[Any]:
        if array.size == 0:
            return np.empty(array.shape, array.dtype)
        address = cupy.cuda.runtime.pointerGetAttributes(array.data.ptr).hostPointer
        if not address:
            raise ValueError('memory="host" needs managed or pinned memory, not device memory')
        interface = {
            "version": 3,
            "data": (address, False),
            "typestr": array.dtype.str,
            "shape": array.shape,
            "strides": array.strides,
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))

    @contextmanager
    def active(self) -> Iterator[None]:
        with cupy.cuda.Device(self._number), self._stream:
            yield

    def wait(self) -> None:
        self._stream.synchronize()

    def pinned(self, size: int) -> NDArray[np.uint8]:
        buffer: NDArray[np.uint8] = cupyx.empty_pinned(size, np.uint8)
        return buffer

    def download(self, source: Any, target: NDArray[Any]) -> None:
        source.get(stream=self._stream, out=target, blocking=False)

    def upload(self, source: NDArray[Any], target: Any) -> None:
        target.set(source, stream=self._stream)

    def launch(self, kernel: Any, tasks: int, *arrays: Any) -> None:
        from numba import cuda

        # Numba works in the primary context that `active` has made current.
        views = [cuda.as_cuda_array(a, sync=False) for a in arrays]  # type: ignore[no-untyped-call]
        blocks = max(_LEAST_BLOCKS, -(-tasks // _THREADS_PER_BLOCK))
        kernel[blocks, _THREADS_PER_BLOCK, cuda.external_stream(self._stream.ptr)](*views)


@functools.cache
def _numbered(number: int) -> CupyDevice:
    """CuPy pools memory by stream, so each device keeps one for good."""
    return CupyDevice(number)
