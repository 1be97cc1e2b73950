"""Lists what the steps of one iteration hold, whatever the encoding."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import bp5
from bp5.openpmd._bp_backend.flat_attrs import GROUP_TABLE, RETIRED_BOOLEAN, unflatten
from bp5.openpmd._model.context import Loader, StoredIteration

_RETIRED_DATA = "/__data__"


def _stored(
    flat: Mapping[str, Any], variables: Mapping[str, Loader], groups: list[str] | None = None
) -> StoredIteration:
    attrs = unflatten(flat)
    for path in variables:  # Left by an earlier iteration in which the component was constant.
        if {"value", "shape"} <= (own := attrs.get(path, {})).keys():
            del own["value"], own["shape"]
    return StoredIteration(attrs, variables, groups)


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

    def loader(name: str) -> Loader:
        return lambda: [step_at(number)[name] for number in holders[name]]

    groups = None
    if by_table and GROUP_TABLE + "/" in attrs:
        table = ((name, value) for name, value in attrs.items() if name.startswith(GROUP_TABLE))
        groups = [name.removeprefix(GROUP_TABLE) for name, value in table if value == steps[-1]]
    return _stored(attrs, {name: loader(name) for name in holders}, groups)


def retired_attrs(step: bp5.Step) -> dict[str, Any]:
    """In the layout 20210209, attributes are variables."""
    attrs = {name: flag for name, flag in step.attrs.items() if name.startswith(RETIRED_BOOLEAN)}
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
    def loader(name: str) -> Loader:
        return lambda: [step[name]]

    data = {
        name.removesuffix(_RETIRED_DATA): loader(name)
        for name in step
        if name.endswith(_RETIRED_DATA)
    }
    return _stored(retired_attrs(step), data)
