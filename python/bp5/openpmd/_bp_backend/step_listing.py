"""What one stored iteration holds, whatever the encoding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import bp5
from bp5.openpmd._bp_backend.stored_names import BOOLEAN, GROUP_TABLE
from bp5.openpmd._model.node import ReadOnly

_RETIRED_DATA = "/__data__"
_RETIRED_BOOLEAN = "__openPMD_internal/is_boolean"


class StoredIteration(ReadOnly):
    """Attributes and variables by path. It is also the context of objects that are being read."""

    def __init__(
        self,
        attrs: Mapping[str, Any],
        variables: Mapping[str, Callable[[], list[bp5.Array]]],
        groups: Iterable[str] | None = None,
    ) -> None:
        """Each variable gives its array in every step that holds some of it.

        Without `groups`, every path with something below it is a group.
        """
        self.variables = variables
        self._attrs: dict[str, dict[str, Any]] = {}
        for name, value in attrs.items():
            if name.startswith("/"):
                if attrs.get(BOOLEAN + name) or attrs.get(_RETIRED_BOOLEAN + name):
                    value = np.asarray(value).astype(bool)[()]
                owner, _, key = name.rpartition("/")
                self._attrs.setdefault(owner, {})[key] = value
        self._children: dict[str, set[str]] = {}
        for path in {*variables, *(self._attrs if groups is None else groups)}:
            while path.startswith("/"):
                path, _, key = path.rpartition("/")
                self._children.setdefault(path, set()).add(key)
        for path in variables:  # Left by an earlier iteration in which the component was constant.
            if {"value", "shape"} <= (own := self._attrs.get(path, {})).keys():
                del own["value"], own["shape"]

    def attrs_of(self, path: str) -> dict[str, Any]:
        return self._attrs.get(path, {})

    def children_of(self, path: str) -> set[str]:
        return self._children.get(path, set()) - {""}

    def paths_below(self, path: str) -> list[str]:
        """`path`, and everything within it."""
        below = (self.paths_below(f"{path}/{key}") for key in self.children_of(path))
        return [path, *(found for paths in below for found in paths)]

    @property
    def stored(self) -> "StoredIteration":
        return self


def list_steps(
    steps: Sequence[int],
    step_at: Callable[[int], bp5.Step],
    base: str,
    attrs: Mapping[str, Any],
    *,
    by_table: bool = False,
) -> StoredIteration:
    """An iteration below `base`. `by_table` hides the groups that its last step does not name."""
    holders: dict[str, list[int]] = {}
    for number in steps:
        for name in step_at(number):
            if name.startswith(base + "/"):
                holders.setdefault(name, []).append(number)

    def loader(name: str) -> Callable[[], list[bp5.Array]]:
        return lambda: [step_at(number)[name] for number in holders[name]]

    groups = None
    if by_table and GROUP_TABLE + "/" in attrs:
        table = ((name, value) for name, value in attrs.items() if name.startswith(GROUP_TABLE))
        groups = [name.removeprefix(GROUP_TABLE) for name, value in table if value == steps[-1]]
    return StoredIteration(attrs, {name: loader(name) for name in holders}, groups)


def retired_attrs(step: bp5.Step) -> dict[str, Any]:
    """In the layout 20210209, attributes are variables."""
    attrs = {name: flag for name, flag in step.attrs.items() if name.startswith(_RETIRED_BOOLEAN)}
    for name in step:
        if not name.endswith(_RETIRED_DATA):
            value = step[name][()]
            if np.ndim(value) == 2:
                value = [
                    row.tobytes().partition(b"\0")[0].decode(errors="surrogateescape")
                    for row in value
                ]
            attrs[name] = value
    return attrs


def list_retired(step: bp5.Step) -> StoredIteration:
    def loader(name: str) -> Callable[[], list[bp5.Array]]:
        return lambda: [step[name]]

    data = {
        name.removesuffix(_RETIRED_DATA): loader(name)
        for name in step
        if name.endswith(_RETIRED_DATA)
    }
    return StoredIteration(retired_attrs(step), data)
