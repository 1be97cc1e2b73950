"""One iteration: its time, meshes and particles."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

from bp5.openpmd._bp_backend.step_listing import StoredIteration
from bp5.openpmd._model.node import Context, Node, ReadOnly, Standard
from bp5.openpmd._model.records import Meshes, Particles

if TYPE_CHECKING:
    from bp5.openpmd._bp_backend.pending_iteration import PendingIteration


class _OnDemand(ReadOnly):
    """The context of an iteration that is being read. It is listed when first used."""

    def __init__(self, load: Callable[[], StoredIteration]) -> None:
        self._load = load

    @cached_property
    def stored(self) -> StoredIteration:
        return self._load()


class Iteration(Node):
    """Closing one that is being written is collective, and publishes it whole or not at all."""

    time = Standard("time", "f8", default=0.0)
    dt = Standard("dt", "f8", default=1.0)
    time_unit_SI = Standard("timeUnitSI", "f8", default=1.0)

    def __init__(self, context: Context, path: str, index: int, root: dict[str, Any]) -> None:
        super().__init__(context, path)
        self.iteration_index = index
        self.closed = False
        self._root = root
        self._meshes: Meshes | None = None
        self._particles: Particles | None = None
        self._was_written = False
        self._carried: dict[str, dict[str, Any]] = {}
        """The attributes of an earlier copy that this one adds to, by path."""

    @classmethod
    def for_reading(
        cls, load: Callable[[], StoredIteration], path: str, index: int, root: dict[str, Any]
    ) -> Self:
        return cls(_OnDemand(load), path, index, root)

    @classmethod
    def for_writing(cls, draft: "PendingIteration") -> Self:
        return cls(draft, draft.base, draft.index, draft.writer.root)

    def _folder(self, name: str) -> str:
        """A member of a file-based series has root attributes of its own."""
        stored = self._context.stored
        root = self._root if stored is None else self._root | stored.attrs_of("")
        return f"{self._path}/{str(root.get(name + 'Path', name)).strip('/')}"

    @property
    def meshes(self) -> Meshes:
        if self._meshes is None:
            self._meshes = Meshes(self._context, self._folder("meshes"))
        return self._meshes

    @property
    def particles(self) -> Particles:
        if self._particles is None:
            self._particles = Particles(self._context, self._folder("particles"))
        return self._particles

    def children(self) -> Iterator[tuple[str, Node]]:
        parts = (part for part in (self.meshes, self.particles) if part or part.attributes)
        return ((part._path.removeprefix(self._path + "/"), part) for part in parts)

    @property
    def _pending(self) -> "PendingIteration":
        return cast("PendingIteration", self._context)

    def _nodes(self) -> Iterable[Node]:
        return self.meshes, self.particles

    def _forget_contents(self) -> None:
        """So that memory does not grow with the iterations that are done."""
        self._meshes = self._particles = None
        self._carried = {}
        self._pending.adds_to_stored = False

    def open(self) -> Self:
        """Never needed for reading. While writing, what follows adds to a closed iteration."""
        if self.closed and not isinstance(self._context, _OnDemand):
            self._pending.adds_to_stored = True
        self.closed = False
        return self

    def close(self, flush: bool = True) -> Self:
        self.closed = True
        if not isinstance(self._context, _OnDemand):
            self._pending.writer.finish(self)
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self.close()
        elif not isinstance(self._context, _OnDemand):
            self._pending.writer.discard(self, error)
