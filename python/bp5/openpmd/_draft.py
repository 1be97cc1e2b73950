"""An iteration that is being written."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5.openpmd._listing import Listing
from bp5.openpmd._names import BOOLEAN
from bp5.openpmd._node import Node

if TYPE_CHECKING:
    from bp5.openpmd._output import Output

_TRUE = np.ones((), "u1")


def flatten(path: str, attrs: dict[str, Any], into: dict[str, Any]) -> None:
    """Add an object's attributes under their full names, with booleans as openPMD-api marks them."""
    for name, value in attrs.items():
        if not isinstance(value, str | list) and value.dtype.kind == "b":
            value = value.astype("u1")
            into[f"{BOOLEAN}{path}/{name}"] = _TRUE
        into[f"{path}/{name}"] = value


class Draft:
    """The context of an iteration's objects. Without a step of its own, it holds copies of chunks."""

    listing = None

    def __init__(self, output: "Output", index: int) -> None:
        self.output, self.index = output, index
        self.base = output.base_of(index)
        self.step: bp5.StepWriter | None = None
        self.is_changed = True
        self.has_components = False
        """Whether some component has been given values since the last commit."""
        self.adds_to_stored = False
        self._held: list[Callable[[bp5.StepWriter], None]] = []
        self._lent: list[Callable[[], None]] = []

    def check_attribute(self, path: str, name: str, value: Any) -> Any:
        value = self.output.check_attribute(path, name, value)
        self.is_changed = True
        return value

    def note_component(self) -> None:
        self.output.require_open()
        self.is_changed = self.has_components = True

    def put(self, name: str, data: NDArray[Any], **where: Any) -> None:
        self.note_component()
        if self.step is not None:
            self.step.put(name, data, **where)
        else:
            copy = data.copy()
            self._held.append(lambda step: step.put(name, copy, **where))

    def resize(self, name: str, shape: tuple[int, ...]) -> None:
        if self.step is not None:
            self.step.resize(name, shape)
        else:
            self._held.append(lambda step: step.resize(name, shape))

    def at_flush(self, store: Callable[[], None]) -> None:
        self.note_component()
        self._lent.append(store)

    def flush(self) -> None:
        """Store the buffers that the caller was given to fill. Not collective."""
        lent, self._lent = self._lent, []
        for store in lent:
            store()

    def take_step(self, step: bp5.StepWriter) -> None:
        self.step = step
        while self._held:
            self._held.pop(0)(step)

    def end_step(self, *, committed: bool) -> None:
        self.step, self._held, self._lent = None, [], []
        self.is_changed = self.has_components = False
        self.adds_to_stored |= committed

    def carry_over(self, stored: Listing, nodes: dict[str, Node]) -> dict[str, dict[str, Any]]:
        """Copy an earlier copy's chunks into the step, and return its attributes by path."""
        assert self.step is not None
        for name, arrays in stored.variables.items():
            shape = getattr(nodes.get(name), "_shape", None)
            for array in arrays():
                for block in array.blocks:
                    if array.kind == "joined":
                        self.step.put(name, block.read(), shape=bp5.JOINED)
                    else:
                        self.step.put(
                            name, block.read(), shape=shape or array.shape, start=block.start
                        )
        return {path: stored.attrs_of(path) for path in stored.paths_below(self.base)}
