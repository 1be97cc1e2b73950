"""The hidden BP5 step through which an iteration goes into HDF5 or JSON.

Those two hold clongdouble, which BP5 lacks. It passes as its real and its imaginary part.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import bp5
from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.context import StoredIteration
from bp5.openpmd._tree_backend.editing import Entry, clongdouble_of

_IMAGINARY = "\x0bimaginary"


def split(values: Mapping[str, Any]) -> dict[str, Any]:
    parts = dict(values)
    for name, value in values.items():
        if isinstance(value, np.ndarray | np.generic) and value.dtype.char == "G":
            parts |= {name: value.real, name + _IMAGINARY: value.imag}
    return parts


def _joined(parts: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(parts)
    for name, real in parts.items():
        if name + _IMAGINARY in parts:
            values[name] = clongdouble_of(real, values.pop(name + _IMAGINARY))
    return values


class ScratchStep:
    """Stands for a `bp5.StepWriter`, and for its attributes."""

    def __init__(self, step: bp5.StepWriter) -> None:
        self._step = step
        self._names: set[str] = set()

    def put(self, name: str, data: Any, **options: Any) -> None:
        for part, values in split({name: data}).items():
            self._step.put(part, values, **options)
            self._names.add(part)

    def resize(self, name: str, shape: tuple[int, ...]) -> None:
        for part in {name} | (self._names & {name + _IMAGINARY}):
            self._step.resize(part, shape)

    @property
    def attrs(self) -> "ScratchStep":
        return self

    def update(self, attrs: Mapping[str, Any]) -> None:
        self._step.attrs.update(split(attrs))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._step, name)


def entries_of(stored: StoredIteration, base: str) -> list[Entry]:
    """Of the iteration in such a step."""
    entries = []
    for path in sorted(stored.paths_below(base)):
        if path.endswith(_IMAGINARY):
            continue
        attrs = _joined(stored.attrs_of(path))
        parts = [name for name in (path, path + _IMAGINARY) if name in stored.variables]
        is_constant = not parts and {"value", "unitSI"} <= attrs.keys()
        if is_constant and "shape" not in attrs:  # It is joined.
            attrs["shape"] = np.array(RecordComponent(stored, path).shape, "u8")
        arrays = (stored.variables[name]()[0] for name in parts)
        entries.append(Entry(path.removeprefix(base), attrs, *arrays))
    return entries
