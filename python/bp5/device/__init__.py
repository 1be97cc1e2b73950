"""Arrays on a GPU. CuPy and Numba load when the first one is met."""

from bp5.device._view import DeviceArray, Memory, locate

__all__ = ["DeviceArray", "Memory", "locate"]
