"""A CUDA device. CuPy views every library's arrays, moves them, and compiles the ZFP kernel."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Literal

import cupy  # type: ignore[import-not-found]
import cupyx  # type: ignore[import-not-found]
import numpy as np
from numpy.typing import NDArray

from bp5.device import _zfp_kernel
from bp5.device._backend import Device, KernelError, ZfpEncoder, allocation_of


@contextmanager
def _selected(number: int) -> Iterator[None]:
    """As `cupy.cuda.Device`, but a thread that had no device stays on this one.

    Going back to its default would create a context on GPU 0, of hundreds of MiB for each rank.
    """
    previous = cupy.cuda.runtime.getDevice() if cupy.cuda.driver.ctxGetCurrent() else number
    cupy.cuda.runtime.setDevice(number)
    try:
        yield
    finally:
        cupy.cuda.runtime.setDevice(previous)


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
    with _selected(number):
        return cupy.asarray(SimpleNamespace(__cuda_array_interface__=interface, owner=owner))


def _view(value: Any) -> Any:
    if isinstance(value, cupy.ndarray):
        return value
    if isinstance(value, np.ndarray):  # Its DLPack knows of no stream.
        interface = dict(value.__array_interface__)
        if (allocation := allocation_of(value)) is not None:
            interface["stream"] = allocation.__cuda_array_interface__.get("stream")
        return _view_interface(interface, value)
    if hasattr(value, "__dlpack__"):
        with _selected(value.__dlpack_device__()[1]):
            return cupy.from_dlpack(value)  # Its producer makes the current stream wait.
    return _view_interface(value.__cuda_array_interface__, value)


class CupyDevice(Device):
    xp = cupy

    def __init__(self, number: int) -> None:
        self._number = number
        with _selected(number):
            self._stream = cupy.cuda.Stream(non_blocking=True)

    @classmethod
    def adopt(cls, value: Any) -> tuple[Device, Any]:
        _require_gpu()
        array = _view(value)
        with _selected(array.device.id):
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
        with _selected(self._number):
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
        with _selected(self._number), self._stream:
            yield

    def wait(self) -> None:
        with _selected(self._number):
            self._stream.synchronize()

    def pinned(self, size: int) -> NDArray[np.uint8]:
        buffer: NDArray[np.uint8] = cupyx.empty_pinned(size, np.uint8)
        return buffer

    def download(self, source: Any, target: NDArray[Any]) -> None:
        source.get(stream=self._stream, out=target, blocking=False)

    def upload(self, source: NDArray[Any], target: Any) -> None:
        target.set(source, stream=self._stream)

    def zfp_encoder(self, dtype: np.dtype[Any], ndim: int, block_size: int) -> ZfpEncoder:
        kernel = _compiled(self._number, _zfp_kernel.source(dtype, ndim))

        def encode(values: Any, stream: Any) -> None:
            grid, threads, lengths = _zfp_kernel.launch_for(values.shape, dtype, block_size)
            kernel((grid,), (threads,), (values, stream, *lengths), stream=self._stream)

        return encode


@functools.cache
def _compiled(number: int, source: str) -> Any:
    kernel = cupy.RawKernel(source, _zfp_kernel.NAME, _zfp_kernel.OPTIONS)
    try:
        with _selected(number):
            kernel.compile()
    except (cupy.cuda.compiler.CompileException, RuntimeError, OSError) as error:
        raise KernelError(str(error)) from error
    return kernel


@functools.cache
def _numbered(number: int) -> CupyDevice:
    """CuPy pools memory by stream, so each device keeps one for good."""
    return CupyDevice(number)
