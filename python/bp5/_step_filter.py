"""Which steps a reader shows."""

import contextlib
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

StepChoice: TypeAlias = str | slice | SupportsIndex | Iterable[SupportsIndex]

_ENDLESS = 2**62
_TERM = r"([0-9]+)(?::([0-9]+|[nN]))?(?::(0*[1-9][0-9]*))?"


@dataclass(frozen=True)
class StepFilter:
    """The union of some ranges. It holds for steps that are yet to be written too."""

    ranges: tuple[range, ...] = (range(_ENDLESS),)

    def among(self, count: int) -> Sequence[int]:
        """The chosen ones of `count` steps, in order."""
        parts = [range(part.start, min(part.stop, count), part.step) for part in self.ranges]
        return parts[0] if len(parts) == 1 else sorted(set().union(*parts))

    def has_more_than(self, count: int) -> bool:
        return any(part and part[-1] >= count for part in self.ranges)


def parse_filter(choice: StepChoice | None, count: int, *, may_grow: bool) -> StepFilter:
    """Negative numbers count from the end of the `count` steps that there are now."""
    if choice is None:
        return StepFilter()
    if isinstance(choice, str):
        return StepFilter(tuple(_parse_term(term) for term in choice.split() or [choice]))
    if isinstance(choice, slice):
        return StepFilter((_range_of_slice(choice, count),))
    indices = _indices(choice)
    for index in indices:
        if index < -count or (index >= count and not may_grow):
            raise IndexError(f"step {index} is out of range for {count} steps")
    return StepFilter(tuple(range(i, i + 1) for i in (i + count if i < 0 else i for i in indices)))


def _indices(choice: Any) -> list[int]:
    items = list(choice) if np.iterable(choice) else [choice]
    # Python would take a mask, or bytes, for step numbers.
    if not isinstance(choice, bytes) and not any(isinstance(i, bool | np.bool_) for i in items):
        with contextlib.suppress(TypeError):
            return [operator.index(item) for item in items]
    raise TypeError(f"steps must be a str, a slice or integers, not {choice!r}")


def _parse_term(term: str) -> range:
    """As in ADIOS2's SelectSteps, the last step is included, and ``n`` means no end."""
    match = re.fullmatch(_TERM, term)
    if match is None:
        raise ValueError(f"{term!r} selects no steps: write FIRST[:LAST[:STRIDE]], as in '0:n:10'")
    first, last, stride = match.groups()
    stop = _ENDLESS if last in ("n", "N") else int(last or first) + 1
    return range(int(first), stop, int(stride or 1))


def _range_of_slice(choice: slice, count: int) -> range:
    now = range(count)[choice]
    if now.step < 0:
        return now[::-1]
    start = now.start if choice.start is None or choice.start < 0 else choice.start
    stop = _ENDLESS if choice.stop is None else now.stop if choice.stop < 0 else choice.stop
    return range(start, stop, now.step)
