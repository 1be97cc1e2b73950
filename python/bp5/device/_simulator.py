"""The device of Numba's CUDA simulator, whose memory is the host's."""

import threading
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import numpy as np
from numba import cuda
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray
from numpy.typing import NDArray

from bp5.device._backend import Device

_ONE_KERNEL_AT_A_TIME = threading.Lock()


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

    def launch(self, kernel: Any, tasks: int, *arrays: Any) -> None:
        with _ONE_KERNEL_AT_A_TIME, warnings.catch_warnings():
            # Integers wrap around in silence on a device.
            warnings.filterwarnings("ignore", "overflow encountered in scalar", RuntimeWarning)
            kernel[2, 1](*map(FakeCUDAArray, arrays))
