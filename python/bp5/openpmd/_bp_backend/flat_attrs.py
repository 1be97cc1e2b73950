"""The attributes of a series, under the full names that they have in a dataset."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import Node, made_nodes

SNAPSHOT = "/data/snapshot"
GROUP_TABLE = "__openPMD_groups"
BOOLEAN, RETIRED_BOOLEAN = "__is_boolean__", "__openPMD_internal/is_boolean"
SCHEMA = "__openPMD_internal/openPMD2_adios2_schema"
RESUMED_AT = "__bp5_openPMD/resumed_at"  # bp5's addition; docs/format.md explains it.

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


class FlatAttrs(NamedTuple):
    """Those of an iteration."""

    defaults: dict[str, Any]
    """The same object as for the iteration before, if nothing in it has changed."""
    own: dict[str, Any]

    def all(self) -> dict[str, Any]:
        return self.defaults | self.own


class FlatDefaults:
    """The defaults of some objects by their full names. Iterations mostly have the same objects."""

    def __init__(self) -> None:
        self._paths: list[str] = []
        self._defaults: list[dict[str, Any]] = []
        self._flat: dict[str, Any] = {}

    def of(self, nodes: list[Node]) -> dict[str, Any]:
        paths, defaults = [node._path for node in nodes], [node._defaults() for node in nodes]
        if paths != self._paths or not all(map(operator.is_, defaults, self._defaults)):
            self._paths, self._defaults = paths, defaults
            self._flat = {
                f"{path}/{name}": value
                for path, own in zip(paths, defaults, strict=True)
                for name, value in own.items()
            }
        return self._flat


def gather(
    iteration: Iteration, carried: dict[str, dict[str, Any]], known: FlatDefaults
) -> tuple[FlatAttrs, list[str]]:
    """The attributes, laid over the `carried` ones, and the paths of the groups."""
    carried, groups, nodes = dict(carried), ["/", "/data"], made_nodes(iteration)
    defaults = known.of(nodes)
    attrs: dict[str, Any] = {SNAPSHOT: np.array([iteration.iteration_index], "u8")}
    for node in nodes:
        if getattr(node, "_is_stored", False) and not node._own_attrs and not carried:
            continue  # A variable with nothing but defaults.
        path = node._path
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
    return FlatAttrs(defaults, attrs), groups
