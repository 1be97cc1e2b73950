"""The steps of an open dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from bp5._base.values import encode
from bp5._read.array import Array, find_array
from bp5._read.array_base import type_name
from bp5._read.by_name import ByName
from bp5._read.handle import Attributes, ReadHandle


class Step(ByName[Array]):
    """The variables of one step, by name."""

    def __init__(self, dataset: ReadHandle, index: int) -> None:
        self._dataset = dataset
        self.index = index
        """The step's number in the dataset, whatever the filter."""

    @property
    def attrs(self) -> Mapping[str, Any]:
        """All attributes, as of this step."""
        return Attributes(self._dataset, self.index)

    def attrs_set(self, *patterns: str) -> dict[str, Any]:
        """The attributes that this very step sets, for which no other step is read.

        With shell patterns, in which ``*`` stops at a slash, only those that match one.
        """
        return self._dataset.core.attributes_set_in(self.index, list(map(encode, patterns)))

    def _find(self, name: Any) -> Array:
        return find_array(self._dataset, self.index, name)

    def _advice(self, name: object) -> str:
        return self._dataset.suggest(name, [self.index])

    def __iter__(self) -> Iterator[str]:
        return iter(self._dataset.core.step_names(self.index))

    def __len__(self) -> int:
        return len(self._dataset.core.step_names(self.index))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._dataset, self.index))

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"<bp5.Step {self.index} of {str(self._dataset.path)!r}>"

    def _repr_html_(self) -> str | None:
        if self._dataset.closed:
            return None
        return variables_html(repr(self), list(self), self.__getitem__, self.attrs)


class Steps(Sequence[Step]):
    """The steps that a reader shows."""

    def __init__(self, dataset: ReadHandle, indices: Sequence[int]) -> None:
        self._dataset, self._indices = dataset, indices

    @overload
    def __getitem__(self, position: int) -> Step: ...
    @overload
    def __getitem__(self, position: slice) -> "Steps": ...
    def __getitem__(self, position: int | slice) -> "Step | Steps":
        if isinstance(position, slice):
            return Steps(self._dataset, self._indices[position])
        try:
            return Step(self._dataset, self._indices[position])
        except IndexError:
            raise IndexError(f"step {position} is out of range for {len(self)} steps") from None

    def __len__(self) -> int:
        return len(self._indices)

    def __repr__(self) -> str:
        return f"<{len(self)} steps of {str(self._dataset.path)!r}>"


def _values_of(array: Array) -> object:
    if array.kind == "scalar":
        return array[()]
    if (pair := array.minmax) is None:
        return ""
    return " to ".join(f"{n:.6g}" if isinstance(n, np.floating) else str(n) for n in pair)


def variables_html(
    title: str, names: list[str], find: Callable[[str], Array], attrs: Mapping[str, Any]
) -> str:
    from bp5._base import html

    arrays = map(find, sorted(names))
    rows = ((a.name, type_name(a), a.shape or a.kind, _values_of(a)) for a in arrays)
    header = ["Variable", "Type", "Shape", "Values"]
    return html.summary(title, attrs, html.table(header, rows, len(names)))
