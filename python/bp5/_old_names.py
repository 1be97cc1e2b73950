"""Where released pickles look for the functions and classes that have moved since.

`pickle` imports ``bp5`` before any of its modules, and then finds these in `sys.modules`.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "bp5._adios2": "bp5",
    "bp5._array": "bp5._read.array",
    "bp5._compression": "bp5",
    "bp5._dataset": "bp5._read.handle",
    "bp5._findings": "bp5",
    "bp5._operation": "bp5",
    "bp5._put": "bp5._base.values",
    "bp5._reader": "bp5._read.reader",
    "bp5._step_filter": "bp5._base.step_filter",
    "bp5._step_writer": "bp5",
    "bp5._variable": "bp5",
    "bp5._writer": "bp5",
    "bp5.openpmd._chunks": "bp5.openpmd._errors",
    "bp5.openpmd._component": "bp5.openpmd",
    "bp5.openpmd._dataset": "bp5.openpmd._model.descriptors",
    "bp5.openpmd._iteration": "bp5.openpmd",
    "bp5.openpmd._names": "bp5.openpmd",
    "bp5.openpmd._node": "bp5.openpmd",
    "bp5.openpmd._records": "bp5.openpmd._model.records",
    "bp5.openpmd._tree": "bp5.openpmd",
    "bp5.analysis._grid": "bp5.analysis",
}
_RENAMED = {("bp5._dataset", "Dataset"): "ReadHandle"}


def _find(old_module: str, name: str) -> Any:
    if name.startswith("__"):  # Tools that look through all modules must not load any.
        raise AttributeError(name)
    return getattr(import_module(_MOVED[old_module]), _RENAMED.get((old_module, name), name))


def register() -> None:
    for name in _MOVED:
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name])["__getattr__"] = partial(_find, name)
