"""The attributes of a series, under the full names that they have in a dataset."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import made_nodes

SNAPSHOT = "/data/snapshot"
GROUP_TABLE = "__openPMD_groups"
BOOLEAN, RETIRED_BOOLEAN = "__is_boolean__", "__openPMD_internal/is_boolean"
SCHEMA = "__openPMD_internal/openPMD2_adios2_schema"
RESUMED_AT = "__bp5_openPMD/resumed_at"  # bp5's addition; docs/openpmd.md explains it.

FlatDefaults: TypeAlias = dict[str, tuple[dict[str, Any], dict[str, Any]]]
"""By path: an object's defaults, and the same by their full names."""

_TRUE = np.ones((), "u1")
_BOOL = np.dtype(bool)


def flatten(path: str, attrs: dict[str, Any], into: dict[str, Any]) -> None:
    """Add an object's attributes under their full names. Booleans get openPMD-api's marker."""
    for name, value in attrs.items():
        if getattr(value, "dtype", None) is _BOOL:
            value = value.astype("u1")
            into[f"{BOOLEAN}{path}/{name}"] = _TRUE
        into[f"{path}/{name}"] = value


def unflatten(flat: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The attributes of each object, by its path."""
    attrs: dict[str, dict[str, Any]] = {}
    for name, value in flat.items():
        if name.startswith("/"):
            if flat.get(BOOLEAN + name) or flat.get(RETIRED_BOOLEAN + name):
                value = np.asarray(value).astype(bool)[()]
            owner, _, key = name.rpartition("/")
            attrs.setdefault(owner, {})[key] = value
    return attrs


def _parents(path: str) -> list[str]:
    return [path[:end] for end, character in enumerate(path) if end and character == "/"]


def gather(
    iteration: Iteration, carried: dict[str, dict[str, Any]], known: FlatDefaults
) -> tuple[dict[str, Any], list[str]]:
    """The attributes, laid over the `carried` ones, and the paths of the groups.

    `known` saves work where paths repeat.
    """
    attrs = {SNAPSHOT: np.array([iteration.iteration_index], "u8")}
    carried, groups, nodes = dict(carried), ["/", "/data"], made_nodes(iteration)
    for node in nodes:
        path, defaults = node._path, node._defaults()
        if path not in known or known[path][0] is not defaults:
            known[path] = defaults, {f"{path}/{name}": value for name, value in defaults.items()}
        attrs.update(known[path][1])
        if getattr(node, "_is_stored", False) and not node._own_attrs and not carried:
            continue  # A variable with nothing but defaults.
        earlier = carried.pop(path, {})
        own = earlier | node._own_attrs
        is_declared = isinstance(node, RecordComponent) and node._complete(own, nodes)
        if not is_declared and ("unitSI" not in earlier or "value" in own):
            groups.append(path)
        if own:
            flatten(path, own, attrs)
    for path, own in carried.items():
        flatten(path, own, attrs)
        groups += _parents(path)
        if "unitSI" not in own or "value" in own:
            groups.append(path)
    return attrs, groups
