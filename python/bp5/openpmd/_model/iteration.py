"""One iteration: its time, meshes and particles."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from bp5._base.forks import cached_property
from bp5.openpmd._model.context import Context, ReadOnly, StoredIteration, WriteContext
from bp5.openpmd._model.node import Node, Standard, set_member
from bp5.openpmd._model.records import Meshes, Particles


class _OnDemand(ReadOnly):
    """The context of an iteration that is being read. It is listed when first used."""

    def __init__(self, load: Callable[[], StoredIteration]) -> None:
        self._load = load

    @cached_property
    def stored(self) -> StoredIteration:
        return self._load()

    def __reduce__(self) -> tuple[Any, ...]:
        return _OnDemand, (self._load,)


class Iteration(Node):
    """Closing one that is being written is collective, and publishes it whole or not at all."""

    time = Standard("time", "f8", default=0.0)
    dt = Standard("dt", "f8", default=1.0)
    time_unit_SI = Standard("timeUnitSI", "f8", default=1.0)
    iteration_index: int
    closed = False
    _root: dict[str, Any]
    _meshes: Meshes | None = None
    _particles: Particles | None = None
    _pending: WriteContext | None = None

    def __init__(
        self,
        context: "Context | Iteration",
        path: str = "",
        index: int = 0,
        root: dict[str, Any] | None = None,
    ) -> None:
        """``Iteration(other)`` is a second handle on the same iteration."""
        if isinstance(context, Iteration):
            self.__dict__ = context.__dict__
            return
        super().__init__(context, path)
        set_member(self, "iteration_index", index)
        set_member(self, "_root", root or {})

    @classmethod
    def for_reading(
        cls, load: Callable[[], StoredIteration], path: str, index: int, root: dict[str, Any]
    ) -> Self:
        return cls(_OnDemand(load), path, index, root)

    @classmethod
    def for_writing(cls, draft: WriteContext) -> Self:
        iteration = cls(draft, draft.base, draft.index, draft.root)
        iteration._pending = draft
        return iteration

    def _folder(self, name: str) -> str:
        """A member of a file-based series has root attributes of its own."""
        stored = self._context.stored
        root = self._root if stored is None else self._root | stored.attrs_of("")
        folder = str(root.get(name + "Path", name)).removeprefix("./").strip("/")
        return self._path if folder in ("", ".") else f"{self._path}/{folder}"

    @property
    def meshes(self) -> Meshes:
        if self._meshes is None:
            self._meshes = Meshes(self._context, self._folder("meshes"))
            if self._context.stored is not None:
                self._meshes._hide(self._folder("particles"))
        return self._meshes

    @property
    def particles(self) -> Particles:
        if self._particles is None:
            self._particles = Particles(self._context, self._folder("particles"))
            if self._context.stored is not None:
                self._particles._hide(self._folder("meshes"))
        return self._particles

    def children(self) -> Iterator[tuple[str, Node]]:
        parts = (part for part in (self.meshes, self.particles) if part or part.attributes)
        for part in parts:
            if part._path == self._path:  # Some codes put them directly into the iteration.
                yield from part.children()
            else:
                yield part._path.removeprefix(self._path + "/"), part

    def _label(self) -> str:
        return f"iteration {self.iteration_index}, t = {self.time * self.time_unit_SI:.6g} s"

    def _nodes(self) -> Iterable[Node]:
        return self.meshes, self.particles

    def _forget_contents(self) -> None:
        self._meshes = self._particles = None

    def open(self) -> Self:
        """Never needed for reading. While writing, what follows adds to a closed iteration."""
        if self.closed and self._pending is not None:
            self._pending.adds_to_stored = True
        self.closed = False
        return self

    def close(self, flush: bool = True) -> Self:
        self.closed = True
        if self._pending is not None:
            self._pending.finish()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self.close()
        elif self._pending is not None:
            self._pending.discard(error)
