"""The device of Numba's CUDA simulator, whose memory is the host's."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import numpy as np
from numba import cuda
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray
from numpy.typing import NDArray

from bp5._codecs import Zfp
from bp5.device._backend import Device, ZfpEncoder


class SimulatedDevice(Device):
    xp = np

    @classmethod
    def adopt(cls, value: Any) -> tuple[Device, Any]:
        if isinstance(value, FakeCUDAArray):
            return cls(), value._ary
        if isinstance(value, np.ndarray):  # The simulator's pinned arrays.
            return cls(), value
        raise TypeError("an array on a real device cannot be used under NUMBA_ENABLE_CUDASIM=1")

    @classmethod
    def new(cls, shape: tuple[int, ...], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        return cuda.device_array(shape, dtype, order=order)

    def host_view(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def active(self) -> AbstractContextManager[object]:
        return nullcontext()

    def wait(self) -> None:
        """The simulator works at once."""

    def pinned(self, size: int) -> NDArray[np.uint8]:
        buffer: NDArray[np.uint8] = cuda.pinned_array(size, np.uint8)
        return buffer

    def download(self, source: Any, target: NDArray[Any]) -> None:
        np.copyto(target, source, "no")

    def upload(self, source: NDArray[Any], target: Any) -> None:
        np.copyto(target, source, "no")

    def zfp_encoder(self, dtype: np.dtype[Any], ndim: int, block_size: int) -> ZfpEncoder:
        """The simulator cannot run CUDA C++, so zfpy stands in for the kernel."""
        zfpy, rate = Zfp._library(), 8 * block_size / 4**ndim

        def encode(values: Any, stream: Any) -> None:
            padded = zfpy.compress_numpy(values, rate=rate, write_header=False)
            stream[:] = np.frombuffer(padded, np.uint8, stream.size)

        return encode
