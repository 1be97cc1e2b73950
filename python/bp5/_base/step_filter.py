"""Which steps a reader shows."""

import contextlib
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from bp5._base.forks import cached_property

StepChoice: TypeAlias = str | slice | SupportsIndex | Iterable[SupportsIndex]

_ENDLESS = 2**64
_TERM = r"([0-9]+)(?::([0-9]+|[nN]))?(?::(0*[1-9][0-9]*))?"


@dataclass(frozen=True)
class StepFilter:
    """The union of some ranges. It holds for steps that are yet to be written too."""

    ranges: tuple[range, ...] = (range(_ENDLESS),)

    @cached_property
    def _singles_and_spans(self) -> tuple[set[int], list[range]]:
        """So that a long list of numbers is not searched for each step."""
        singles = {part.start for part in self.ranges if part.stop == part.start + 1}
        return singles, [part for part in self.ranges if part.stop != part.start + 1]

    def __contains__(self, number: int) -> bool:
        singles, spans = self._singles_and_spans
        return number in singles or any(int(number) in part for part in spans)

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
    parts = []
    for part in _parts(choice):
        if part[0] < -count or (part[-1] >= count and not may_grow):
            index = part[0] if part[0] < -count else part[len(range(part[0], count, part.step))]
            raise IndexError(f"step {index} is out of range for {count} steps")
        shift = count if part[0] < 0 else 0
        parts.append(range(part.start + shift, part.stop + shift, part.step))
    return StepFilter(tuple(parts))


def filter_numbers(
    choice: StepChoice | None, numbers: Sequence[int], *, noun: str = "step", may_grow: bool = False
) -> StepFilter:
    """Choose among ascending `numbers` that may have gaps, such as the iterations of a series.

    A negative number counts from the end. One that is listed must exist, unless more may come.
    """
    numbers = [operator.index(number) for number in numbers]

    def number_of(index: int) -> int:
        return numbers[max(index, -len(numbers))] if index < 0 and numbers else index

    if choice is None or isinstance(choice, str):
        return parse_filter(choice, len(numbers), may_grow=may_grow)
    if isinstance(choice, slice):
        if choice.step == 0:
            raise ValueError(f"the stride of {noun}s cannot be zero")
        if (choice.step or 1) < 0:
            raise ValueError(f"{noun}s keep their order, so the stride cannot be negative")
        stop = _ENDLESS if choice.stop is None else number_of(choice.stop)
        return StepFilter((range(number_of(choice.start or 0), stop, choice.step or 1),))
    parts, known = [], set(numbers)
    for part in _parts(choice):
        if may_grow and part[0] >= 0:
            parts.append(part)
            continue
        for index in part:
            if index < -len(numbers) or (index >= 0 and index not in known):
                span = f": they run from {numbers[0]} to {numbers[-1]}" if numbers else ""
                raise IndexError(f"there is no {noun} {index}{span}")
            parts.append(range(number_of(index), number_of(index) + 1))
    return StepFilter(tuple(parts))


def _parts(choice: Any) -> Iterator[range]:
    """Ascending ranges, each of one sign and not empty. Nothing is listed, as it may be endless."""
    if isinstance(choice, range):
        chosen = choice if choice.step > 0 else choice[::-1]
        negatives = max(0, -(chosen.start // chosen.step))
        yield from filter(None, [chosen[:negatives], chosen[negatives:]])
        return
    # Python would take a mask, or bytes, for step numbers.
    for item in choice if np.iterable(choice) and not isinstance(choice, bytes) else [choice]:
        index = None
        with contextlib.suppress(TypeError):
            index = None if isinstance(item, bool | np.bool_) else operator.index(item)
        if index is None:
            raise TypeError(f"steps must be a str, a slice or integers, not {choice!r}")
        yield range(index, index + 1)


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
