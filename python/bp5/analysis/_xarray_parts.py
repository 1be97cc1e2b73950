"""What plain datasets and series share in xarray."""

import uuid
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from bp5.analysis._dask_chunks import can_plan, plan_chunks
from bp5.analysis._field import Field
from bp5.analysis._lazy import LazyFields
from bp5.analysis._snapshots import Choice, Snapshots

_MOST_NAMES = 5


@dataclass(frozen=True)
class Request:
    numbers: Sequence[int]
    """Of the steps or iterations."""
    is_stacked: bool
    dropped: frozenset[str]

    @classmethod
    def of(
        cls, snapshots: Snapshots, steps: Choice, dropped: str | Iterable[str] | None
    ) -> "Request":
        names = frozenset([dropped] if isinstance(dropped, str) else dropped or ())
        return cls(snapshots.numbers, not isinstance(steps, Integral), names)


class Dimensions:
    """Names for dimensions: equal ones share theirs, and none takes that of a variable."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._names: dict[tuple[str, Hashable], str] = {}
        self._last_numbers: dict[str, int] = {}

    def name(self, label: str, identity: Hashable = None) -> str:
        if (label, identity) not in self._names:
            name, number = label, self._last_numbers.get(label, 1)
            while name in self._taken:
                number += 1
                name = f"{label}_{number}"
            self._taken.add(name)
            self._last_numbers[label] = number
            self._names[label, identity] = name
        return self._names[label, identity]


class _Adapter(BackendArray):
    def __init__(self, fields: LazyFields) -> None:
        self._fields, self.shape, self.dtype = fields, fields.shape, fields.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._fields.__getitem__
        )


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
    dims: Sequence[str], fields: LazyFields, first: Field, attrs: Mapping[str, Any]
) -> xarray.Variable:  # type: ignore[type-arg, unused-ignore]  # Newer ones are generic.
    """The chunks that it prefers follow the blocks of `first`."""
    encoding = {}
    if can_plan(first):
        chunks = plan_chunks(first, fields.shape[0] if fields.is_stacked else None)
        encoding["preferred_chunks"] = dict(zip(dims, chunks, strict=True))
    return StoredVariable(dims, indexing.LazilyIndexedArray(_Adapter(fields)), attrs, encoding)


def warn_left_out(names: Sequence[str], reason: str) -> None:
    if names:
        listed = ", ".join(map(repr, names[:_MOST_NAMES])) + ", ..." * (len(names) > _MOST_NAMES)
        warnings.warn(f"left out {listed}: {reason}", stacklevel=2)
