"""What plain datasets and series share in xarray."""

import uuid
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from bp5.analysis._dask_chunks import can_plan, plan_chunks
from bp5.analysis._field import Field
from bp5.analysis._lazy import LazyFields
from bp5.analysis._snapshots import Choice, Snapshots

XVariable: TypeAlias = xarray.Variable  # type: ignore[type-arg, unused-ignore]  # Newer ones are generic.

DECODING = (
    "mask_and_scale", "decode_times", "decode_timedelta", "use_cftime", "concat_characters",
    "decode_coords",
)  # fmt: skip
_MOST_NAMES = 5


@dataclass(frozen=True)
class Request:
    numbers: Sequence[int]
    """Of the steps or iterations."""
    is_stacked: bool
    dropped: frozenset[str]
    decoding: Mapping[str, Any]
    """Some of `DECODING`."""

    @classmethod
    def of(
        cls,
        snapshots: Snapshots,
        steps: Choice,
        dropped: str | Iterable[str] | None,
        decoding: Mapping[str, Any],
    ) -> "Request":
        if unknown := decoding.keys() - set(DECODING):
            raise TypeError(f"the bp5 engine has no option {min(unknown)!r}")
        names = frozenset([dropped] if isinstance(dropped, str) else dropped or ())
        return cls(snapshots.numbers, not isinstance(steps, Integral), names, decoding)


class Dimensions:
    """Names for dimensions: equal ones share theirs, and none that is made up is a variable's."""

    def __init__(self, variables: Iterable[str], never: Iterable[str] = ()) -> None:
        """xarray does not let a dimension have the name of a variable without axes, `never`."""
        self._taken, self._used = set(variables), set(never)
        self._names: dict[tuple[str, Hashable], str] = {}
        self._last_numbers: dict[str, int] = {}
        self._made_up: set[str] = set()
        self.renamed: dict[str, str] = {}
        """The given names that needed a number, by the result."""

    def given(self, label: str, identity: Hashable) -> str:
        """For a name from the dataset, which a variable may have too."""
        if label not in self._used:
            self._used.add(label)
            self._taken.add(label)
            self._names[label, identity] = label
        if (name := self.name(label, identity)) != label:
            self.renamed[name] = label
        return name

    def is_made_up(self, name: str) -> bool:
        return name in self._made_up

    def name(self, label: str, identity: Hashable = None) -> str:
        if (label, identity) not in self._names:
            name, number = label, self._last_numbers.get(label, 1)
            while name in self._taken:
                number += 1
                name = f"{label}_{number}"
            for names in (self._taken, self._used, self._made_up):
                names.add(name)
            self._last_numbers[label] = number
            self._names[label, identity] = name
        return self._names[label, identity]


class _Adapter(BackendArray):
    _step_axis = 0  # For pickles of the first release.

    def __init__(self, fields: LazyFields, step_axis: int) -> None:
        self._fields, self._step_axis, self.dtype = fields, step_axis, fields.dtype
        self.shape = _with_first_at(step_axis, fields.shape)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, index: tuple[Any, ...]) -> Any:
        if (at := self._step_axis) == 0:
            return self._fields[index]
        values = self._fields[index[at], *index[:at], *index[at + 1 :]]
        is_kept = [not isinstance(item, Integral) for item in index]
        return np.moveaxis(values, 0, sum(is_kept[:at])) if is_kept[at] else values


def _with_first_at(axis: int, items: tuple[Any, ...]) -> tuple[Any, ...]:
    return (*items[1 : axis + 1], *items[:1], *items[axis + 1 :])


class StoredVariable(xarray.Variable):  # type: ignore[type-arg, unused-ignore]
    """xarray names Dask's tasks by the path, which would mix a run with its replacement."""

    __slots__ = ()

    def chunk(self, *arguments: Any, **options: Any) -> Any:
        naming = options.get("from_array_kwargs") or {}
        if name := naming.get("name"):
            options["from_array_kwargs"] = naming | {"name": f"{name}-{uuid.uuid4().hex}"}
        return self.to_base_variable().chunk(*arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        """As a plain one, so that values that are loaded can be unpickled without bp5."""
        return xarray.Variable.to_base_variable, (self.to_base_variable(),)


def lazy_variable(
    dims: Sequence[str],
    fields: LazyFields,
    first: Field,
    attrs: Mapping[str, Any],
    step_axis: int = 0,
) -> XVariable:
    """The chunks that it prefers follow the blocks of `first`."""
    encoding = {}
    if can_plan(first):
        chunks = plan_chunks(first, fields.shape[0] if fields.is_stacked else None)
        encoding["preferred_chunks"] = dict(
            zip(dims, _with_first_at(step_axis, tuple(chunks)), strict=True)
        )
    return StoredVariable(
        dims, indexing.LazilyIndexedArray(_Adapter(fields, step_axis)), attrs, encoding
    )


def warn_left_out(names: Sequence[str], reason: str) -> None:
    if names:
        listed = ", ".join(map(repr, names[:_MOST_NAMES])) + ", ..." * (len(names) > _MOST_NAMES)
        warnings.warn(f"left out {listed}: {reason}", stacklevel=2)
