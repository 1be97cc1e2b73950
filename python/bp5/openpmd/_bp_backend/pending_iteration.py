"""An iteration that is being written."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import bp5
from bp5.openpmd._bp_backend.step_listing import StoredIteration
from bp5.openpmd._model.node import Node
from bp5.openpmd._options import Options, dataset_codec

if TYPE_CHECKING:
    from bp5.openpmd._bp_backend.writer import SeriesWriter


class PendingIteration:
    """The context of an iteration's objects. Without a step, it holds copies of chunks."""

    stored = None

    def __init__(self, writer: "SeriesWriter", index: int) -> None:
        self.writer, self.index = writer, index
        self.base = writer.base_of(index)
        self.step: bp5.StepWriter | None = None
        self.is_changed = True
        self.has_components = False
        """Whether some component has been given values since the last commit."""
        self.adds_to_stored = False
        """Whether the chunks of an earlier copy stay, also in components declared again."""
        self._held: list[Callable[[bp5.StepWriter], None]] = []
        """The puts and resizes that wait for a step."""
        self._lent: list[Callable[[], None]] = []
        """Each stores the buffer of a `Span`, which the caller may still be filling."""

    def check_attribute(self, path: str, name: str, value: Any) -> Any:
        value = self.writer.check_attribute(path, name, value)
        self.is_changed = True
        return value

    def note_component(self) -> None:
        self.writer.require_open()
        self.is_changed = self.has_components = True

    def owner_of(self, path: str) -> str:
        """The path of the mesh or species that `path` lies in."""
        folders = (f"{self.base}/{self.writer.root[k]}" for k in ("meshesPath", "particlesPath"))
        folder = next(filter(path.startswith, folders))
        return folder + path.removeprefix(folder).partition("/")[0]

    def codec_for(self, path: str, dtype: np.dtype[Any] | None, options: Options = None) -> Any:
        """What to pass to `put` as the compression."""
        codec = dataset_codec(options) if options else None
        if codec is None and (settings := self.writer.settings).codecs:
            codec = settings.codec_for(path, path.removeprefix(self.base)[1:])
        is_misfit = isinstance(codec, bp5.Zfp) and dtype is not None and dtype.char not in "fdFD"
        return False if is_misfit else codec

    def put(self, name: str, data: Any, shape: Any, start: Any, codec: Any) -> None:
        """Done with `data` when it returns: it is written, or else copied."""
        if self.step is not None:
            self.step.put(name, data, shape=shape, start=start, compression=codec)
            self.is_changed = self.has_components = True
        else:
            self.note_component()
            copy = data.copy()
            self._held.append(
                lambda step: step.put(name, copy, shape=shape, start=start, compression=codec)
            )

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

    def carry_over(
        self, stored: StoredIteration, nodes: dict[str, Node]
    ) -> dict[str, dict[str, Any]]:
        """Copy an earlier copy's chunks into the step, and return its attributes by path.

        Unless this iteration adds to that copy, a component that it has declared begins afresh.
        """
        assert self.step is not None
        fresh = tuple(
            f"{path}/"
            for path, node in nodes.items()
            if getattr(node, "_value", None) is not None
            or (getattr(node, "_shape", None) and not self.adds_to_stored)
        )
        kept = [path for path in stored.paths_below(self.base) if not f"{path}/".startswith(fresh)]
        for name in filter(stored.variables.__contains__, kept):
            node = nodes.get(name)
            for array in stored.variables[name]():
                shape: Any = getattr(node, "_shape", None) or array.shape
                codec = getattr(node, "_codec", None) or self.codec_for(name, array.dtype)
                for block in array.blocks:
                    where: Any = {"shape": shape, "start": block.start}
                    where = {"shape": bp5.JOINED} if array.kind == "joined" else where
                    self.step.put(name, block.read(), compression=codec, **where)
        return {path: stored.attrs_of(path) for path in kept if stored.attrs_of(path)}
