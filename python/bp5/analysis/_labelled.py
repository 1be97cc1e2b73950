"""A plain dataset's variables, each with its attributes and the names of its axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.dimensions import (
    OWN_KEYS,
    STEP_AXIS,
    TEXT_SHAPE,
    TEXT_TYPE,
    Labels,
    is_coordinate,
    is_repeated_coordinate,
    labels_of,
    names_in,
    text_array,
)


class Labelled(NamedTuple):
    values: "bp5.Variable | NDArray[Any]"
    """Axis 0 runs over `steps`. Texts that attributes hold are in memory."""
    steps: Sequence[int]
    shape: tuple[int, ...] | None
    """Within a step. None if it changes, or if the array is local."""
    labels: Labels
    attrs: dict[str, Any]
    text_type: str | None


def labelled_variables(
    whole: bp5.Reader, chosen: bp5.Reader, attrs: dict[str, Any]
) -> tuple[dict[str, Labelled], dict[str, Any]]:
    """Those of the `chosen` steps and those without a step axis, and the rest of `attrs`."""
    by_owner: dict[str, dict[str, Any]] = {}
    for name, value in attrs.items():
        owner, _, key = name.rpartition("/")
        by_owner.setdefault(owner, {})[key] = value
    shown, found = set(chosen), {}
    for name in sorted(shown | by_owner.keys() - {""}):
        own = by_owner.get(name, {})
        if _may_lack_steps(name, own) and name in whole:
            stored = whole[name]
            is_single = len(stored) == 1 or is_repeated_coordinate(name, own, attrs)
            labels = labels_of(name, own, stored.ndim - 1, is_single=is_single)
            if labels.step_axis is None:
                found[name] = _labelled(stored, stored.steps[:1], stored.first.shape, labels, own)
                continue
        if name in shown:
            stored = chosen[name]
            labels = labels_of(name, own, stored.ndim - 1, is_single=False)
            shape = stored.shape and stored.shape[1:]
            found[name] = _labelled(stored, stored.steps, shape, labels, own)
        elif TEXT_SHAPE in own and (texts := _texts(name, own, attrs, chosen)):
            found[name] = texts
    is_text = {name for name, one in found.items() if isinstance(one.values, np.ndarray)}
    rest = {
        n: v for n, v in attrs.items() if n.rpartition("/")[0] not in found and n not in is_text
    }
    return found, rest


def _may_lack_steps(name: str, attrs: dict[str, Any]) -> bool:
    return STEP_AXIS in attrs or is_coordinate(name, names_in(attrs, 1))


def _labelled(
    values: Any, steps: Sequence[int], shape: Any, labels: Labels, attrs: dict[str, Any]
) -> Labelled:
    rest = {key: value for key, value in attrs.items() if key not in OWN_KEYS}
    return Labelled(values, steps, shape, labels, rest, attrs.get(TEXT_TYPE))


def _texts(
    name: str, own: dict[str, Any], attrs: dict[str, Any], chosen: bp5.Reader
) -> Labelled | None:
    if (last := text_array(attrs.get(name), own[TEXT_SHAPE])) is None:
        return None
    labels = labels_of(name, own, last.ndim, is_single=True)
    if labels.step_axis is None:
        return _labelled(last[np.newaxis], (), last.shape, labels, own)
    rows = {
        step.index: text_array(step.attrs.get(name), shape)
        for step in chosen.steps
        if (shape := step.attrs.get(f"{name}/{TEXT_SHAPE}")) is not None
    }
    arrays = [row for row in rows.values() if row is not None and row.shape == last.shape]
    if not arrays or len(arrays) < len(rows):
        return None
    return _labelled(np.stack(arrays), list(rows), last.shape, labels, own)
