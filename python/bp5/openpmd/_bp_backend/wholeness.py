"""Tells whether an iteration that the script has not closed is whole."""

from collections import defaultdict
from typing import NamedTuple

from bp5._base.boxes import Shape, covers
from bp5.openpmd._bp_backend.pending_iteration import PendingIteration
from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.context import StoredIteration
from bp5.openpmd._model.descriptors import JOINED
from bp5.openpmd._model.node import made_nodes


class Share(NamedTuple):
    """What one rank has done to an iteration."""

    shapes: dict[str, Shape | None]
    """Of the components, by path. None for a constant."""
    chunks: list[tuple[str, Shape, Shape]]


def share_of(pending: PendingIteration) -> Share:
    components = (n for n in made_nodes(pending.iteration) if isinstance(n, RecordComponent))
    shapes = {
        component._path: component._shape if component._value is None else None
        for component in components
        if component._shape is not None or component._value is not None
    }
    return Share(shapes, pending.chunks)


def components_of(stored: StoredIteration, base: str) -> set[str]:
    return {
        path
        for path in stored.paths_below(base)
        if path in stored.variables or {"value", "unitSI"} <= stored.attrs_of(path).keys()
    }


def what_is_missing(pending: PendingIteration, replaced: set[str], shares: list[Share]) -> str:
    """Empty if nothing is. `replaced` are the components of the stored copy."""
    shapes = {path: shape for share in shares for path, shape in share.shapes.items()}
    # Old components beside one that is declared anew would mix two checkpoints.
    keeps_others = pending.adds_to_stored or (pending.was_committed and replaced.isdisjoint(shapes))
    if not keeps_others and (lacking := replaced - shapes.keys()):
        return f"it lacks {min(lacking)}"
    blocks: defaultdict[str, list[tuple[Shape, Shape]]] = defaultdict(list)
    for share in shares:
        for path, start, count in share.chunks:
            blocks[path].append((start, count))
    for path, shape in shapes.items():
        if shape is None or (pending.adds_to_stored and path in replaced):
            continue
        # Nobody says how many rows a joined array is to have.
        if not (blocks[path] if shape[0] == JOINED else covers(shape, blocks[path])):
            return f"{path} has unwritten cells"
    return ""
