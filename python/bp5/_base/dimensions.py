"""The attributes that name a variable's axes. docs/format.md specifies them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5._base.values import LOCAL

NAMES = "__xarray_dimensions__"
STEP_AXIS = "__xarray_step_axis__"
TEXT_SHAPE = "__xarray_text_shape__"
TEXT_TYPE = "__xarray_text_type__"
STEP_NAME = "__xarray_step_dimension__"
"""Of the dataset. The others are a variable's."""
OWN_KEYS = (NAMES, STEP_AXIS, TEXT_SHAPE, TEXT_TYPE)
FOREIGN_NAMES, FOREIGN_STEP_NAME = "dimensions", "step_dimension"
"""xarray-adios2's."""
FILL_VALUE = "_FillValue"


class Labels(NamedTuple):
    """What is known about the axes of a variable within a step."""

    names: tuple[str, ...] | None = None
    step_axis: int | None = 0
    """Where the steps stand among them, or None if the variable is the same in all."""

    def with_step(self, items: Sequence[Any], step: Any) -> tuple[Any, ...]:
        """`items` has one for each axis."""
        at = self.step_axis
        return tuple(items) if at is None else (*items[:at], step, *items[at:])

    def as_attrs(self) -> dict[str, Any]:
        attrs: dict[str, Any] = {NAMES: list(self.names)} if self.names else {}
        if self.step_axis != 0:
            attrs[STEP_AXIS] = np.int32(-1 if self.step_axis is None else self.step_axis)
        return attrs


def names_attribute(name: str, dims: Any, data: Any, shape: Any) -> dict[str, list[str]]:
    """What a put with these arguments stores."""
    names = list(dims) if isinstance(dims, Sequence) and not isinstance(dims, str) else [dims]
    if not all(isinstance(one, str) and one and "\0" not in one for one in names):
        raise TypeError(f"variable {name!r}: dims must be a text for each axis, not {dims!r}")
    own_shape = getattr(data, "shape", None)  # Converting a device array would fail.
    ndim = max(np.ndim(data) if own_shape is None else len(own_shape), shape is LOCAL)
    if len(names) != ndim:
        raise ValueError(f"variable {name!r} has {ndim:d} axes, but the dims {tuple(names)}")
    return {f"{name}/{NAMES}": names} if names else {}


def names_in(attrs: Mapping[str, Any], ndim: int) -> tuple[str, ...] | None:
    """From a variable's attributes. Those that do not fit its `ndim` are about something else."""
    if isinstance(names := attrs.get(NAMES), str):
        names = [names]  # ADIOS2's older formats keep no list of one.
    elif names is None and isinstance(names := attrs.get(FOREIGN_NAMES), str):
        names = names.split() if all(word.isidentifier() for word in names.split()) else None
    return (
        tuple(names) if isinstance(names, list) and len(names) == ndim > 0 and all(names) else None
    )


def labels_of(name: str, attrs: Mapping[str, Any], ndim: int, *, is_single: bool) -> Labels:
    """`is_single` says that only one step of the dataset holds the variable."""
    names, axis = names_in(attrs, ndim), attrs.get(STEP_AXIS)
    if isinstance(axis, np.integer) and 0 < axis <= ndim:
        return Labels(names, int(axis))
    is_marked = isinstance(axis, np.integer) and axis == -1
    return Labels(names, None if is_single and (is_marked or is_coordinate(name, names)) else 0)


def is_coordinate(name: str, names: Sequence[str] | None) -> bool:
    return names is not None and tuple(names) in ((name,), (name.rpartition("/")[2],))


def is_repeated_coordinate(name: str, attrs: Mapping[str, Any], root: Mapping[str, Any]) -> bool:
    """xarray-adios2 writes the same coordinates in every step."""
    is_foreign = FOREIGN_STEP_NAME in root and STEP_NAME not in root and NAMES not in attrs
    return is_foreign and is_coordinate(name, names_in(attrs, 1))


def step_name_in(attrs: Mapping[str, Any]) -> str | None:
    """From a dataset's attributes."""
    name = attrs.get(STEP_NAME, attrs.get(FOREIGN_STEP_NAME))
    return name if isinstance(name, str) and name else None


def text_attrs(name: str, texts: NDArray[Any]) -> dict[str, Any]:
    """BP5 has no arrays of text, so a dataset's attributes hold one. `Labels` go beside these."""
    attrs: dict[str, Any] = {name: texts.ravel().tolist()} if texts.size else {}
    return attrs | {f"{name}/{TEXT_SHAPE}": np.array(texts.shape, "i8")}


def text_array(value: Any, shape: Any) -> NDArray[Any] | None:
    """From the two values that `text_attrs` gives. None if they do not fit each other."""
    texts = [value] if isinstance(value, str) else [] if value is None else value
    lengths = np.ravel(shape)
    if not isinstance(texts, list) or lengths.dtype.kind not in "iu" or (lengths < 0).any():
        return None
    is_fit = math.prod(lengths.tolist()) == len(texts)
    return np.array(texts, object).reshape(lengths) if is_fit else None


def fill_value_in(attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> Any:
    """CF's mark of a missing value, in `dtype`. None if there is none that the dtype can hold."""
    value = np.asarray(attrs.get(FILL_VALUE))
    if value.size != 1 or value.dtype.kind not in "biufc" or dtype.kind not in "biufc":
        return None
    if value.dtype.kind == "c" and dtype.kind != "c":
        return None
    with np.errstate(all="ignore"):
        fill = value.reshape(()).astype(dtype)[()]
    is_held = np.isinf(fill) == np.isinf(value) if dtype.kind in "fc" else fill == value
    return fill if np.all(is_held) else None


def gap_value_in(attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> Any:
    """What makes a cell missing: the fill value, or else CF's older ``missing_value``."""
    if (fill := fill_value_in(attrs, dtype)) is not None or "missing_value" not in attrs:
        return fill
    return fill_value_in({FILL_VALUE: np.ravel(attrs["missing_value"])[:1]}, dtype)
