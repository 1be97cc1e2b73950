"""The attribute by which a reader finds an iteration without reading the steps before it.

docs/format.md describes it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import bp5
from bp5.openpmd._bp_backend.flat_attrs import FlatAttrs

LEDGER = "__bp5_openPMD/ledger"
_NUMPY_VALUES = np.ndarray, np.generic


class Entry(NamedTuple):
    step: int
    base_step: int
    """It sets every attribute that this step's iteration has. This step sets those that differ."""
    run_start: int
    """From that step to this one, each holds one iteration, and the index grows by `stride`."""
    stride: int


def differs(value: Any, other: Any) -> bool:
    if value is other:
        return False
    if isinstance(value, _NUMPY_VALUES) and isinstance(other, _NUMPY_VALUES):
        return value.shape != other.shape or value.tobytes() != other.tobytes()
    return type(value) is not type(other) or bool(value != other)


def changes(attrs: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in attrs.items()
        if value is not known.get(name) and differs(value, known.get(name))
    }


class IterationIndex:
    """Follows the steps of one writer. After a step that fails, begin a new index."""

    def __init__(self) -> None:
        self._entry: Entry | None = None
        self._last_index = 0
        self._base = FlatAttrs({}, {})
        self._varying: set[str] = set()

    def enter(self, step: int, index: int, attrs: FlatAttrs, *, whole: bool) -> dict[str, Any]:
        """The attributes to set in `step`, whose iteration has `attrs`. With `whole`, all."""
        last, stride = self._entry, index - self._last_index
        run_start = base_step = step
        if last and stride >= 0 and (last.run_start == last.step or last.stride == stride):
            run_start = last.run_start
        base, varying = self._base, self._varying
        is_alike = attrs.defaults is base.defaults and attrs.own.keys() == base.own.keys()
        if last and not whole and is_alike:
            base_step = last.base_step
            # One that returns to its base value is set too: other readers go by the last value.
            to_set = {
                name: value
                for name, value in attrs.own.items()
                if name in varying or differs(value, base.own[name])
            }
            varying.update(to_set)
        else:
            self._base, self._varying, to_set = attrs, set(), attrs.all()
        self._entry, self._last_index = Entry(step, base_step, run_start, max(stride, 0)), index
        to_set[LEDGER] = np.array(tuple(self._entry), "u8")
        return to_set


def entry_in(attrs: dict[str, Any], step: int) -> Entry | None:
    """None if another program wrote the step, or copied it to another place."""
    numbers = np.ravel(attrs.get(LEDGER, ()))
    if numbers.size != len(Entry._fields) or numbers.dtype != np.uint64:
        return None
    entry = Entry(*numbers.tolist())
    return entry if entry.step == step >= max(entry.base_step, entry.run_start) else None


def runs_in(steps: Sequence[bp5.Step], first: int) -> dict[int, Entry]:
    """The last entry of each run that ends the dataset, by its first step from `first` on."""
    runs, number = {}, len(steps) - 1
    while number >= first:
        try:
            entry = entry_in(steps[number].attrs_set(LEDGER), number)
        except bp5.DamagedError:
            number -= 1
            continue
        if entry is None:
            break
        runs[max(entry.run_start, first)] = entry
        number = entry.run_start - 1
    return runs
