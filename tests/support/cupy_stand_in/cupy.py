"""Enough of CuPy for bp5's calls to it, on NumPy, with two devices and no other library's arrays.

As in CUDA, a thread starts without a context, and the first call that needs one creates it on the
thread's device, by default 0. `contexts` has the devices that got one.
"""

import contextlib
import re
import threading
from types import SimpleNamespace

import numpy as np

contexts = set()
compiler_error = None
_thread = threading.local()


def _get_device():
    return getattr(_thread, "device", 0)


def _set_device(number):
    _thread.device = number
    contexts.add(number)


def _use_device():
    _set_device(_get_device())
    return _get_device()


def _unwrap(value):
    if isinstance(value, tuple):
        return tuple(map(_unwrap, value))
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array is no operand for a device")
    if not isinstance(value, ndarray):
        return value
    if value.device.id != _use_device():
        raise ValueError("the array is on another device than the current one")
    return value.values


def _on_device(function):
    def call(*arguments, **options):
        with np.errstate(all="ignore"):
            return ndarray(function(*_unwrap(arguments), **options), _use_device())

    return call


class ndarray:
    def __init__(self, values, number):
        self.values, self.device = np.asarray(values), SimpleNamespace(id=number)

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "nbytes", "flags", "strides"):
            return getattr(self.values, name)
        if name in ("reshape", "squeeze", "transpose", "view", "ravel"):
            return lambda *a: ndarray(getattr(self.values, name)(*a), self.device.id)
        if name in ("astype", "copy", "min", "max"):
            return lambda *a, **k: _on_device(getattr(np.ndarray, name))(self, *a, **k)
        raise AttributeError(name)

    def __dlpack_device__(self):
        return 2, self.device.id

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        parts = tuple(_unwrap(part) if isinstance(part, ndarray) else part for part in parts)
        return ndarray(self.values[parts], self.device.id)

    def __setitem__(self, index, value):
        _unwrap(self)[index] = _unwrap(value)

    def __bool__(self):
        return bool(self.values)

    def get(self, stream=None, out=None, blocking=True):
        out = np.empty(self.shape, self.dtype) if out is None else out
        self._transfer(self.values, out)
        return out

    def set(self, values, stream=None):
        assert self.flags.c_contiguous
        self._transfer(values, self.values)

    def _transfer(self, source, target):
        assert source.shape == target.shape
        with Device(self.device.id):
            np.copyto(target, source, "no")


for _name in ("and", "or", "lt", "mul", "truediv"):
    setattr(ndarray, f"__{_name}__", _on_device(getattr(np.ndarray, f"__{_name}__")))
for _name in ("abs", "array_equal", "ascontiguousarray", "broadcast_to", "copysign", "copyto"):
    globals()[_name] = _on_device(getattr(np, _name))
for _name in ("empty", "fmax", "fmin", "rint", "where"):
    globals()[_name] = _on_device(getattr(np, _name))


def asarray(values, order=None, blocking=False):
    return ndarray(np.array(values, order=order), _use_device())


@contextlib.contextmanager
def Device(number):
    previous = _get_device()
    _set_device(number)
    yield
    _set_device(previous)


class Stream(contextlib.nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__()

    def synchronize(self):
        _use_device()


Stream.null = Stream()


class CompileException(Exception):
    pass


class RawKernel:
    def __init__(self, code, name, options):
        assert re.search(rf"\b{name}\(", code)

    def compile(self):
        if compiler_error:
            raise CompileException(compiler_error)

    def __call__(self, grid, block, arguments, stream):
        from support import host_kernel

        values, out, *_, block_size = _unwrap(arguments)
        host_kernel.encoder(values.dtype, values.ndim, int(block_size))(values, out)


cuda = SimpleNamespace(
    Device=Device,
    Stream=Stream,
    get_current_stream=Stream,
    compiler=SimpleNamespace(CompileException=CompileException),
    driver=SimpleNamespace(ctxGetCurrent=lambda: int(hasattr(_thread, "device"))),
    runtime=SimpleNamespace(getDevice=_get_device, setDevice=_set_device, getDeviceCount=lambda: 2),
)
