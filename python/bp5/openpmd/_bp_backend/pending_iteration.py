"""An iteration that is being written, and what it shares with the others of its series."""

import sys
from collections.abc import Callable
from itertools import filterfalse
from typing import Any, NoReturn

import numpy as np

import bp5
from bp5._base.errors import printable
from bp5._codecs import Codec, takes
from bp5.openpmd._errors import ErrorWrongAPIUsage
from bp5.openpmd._model.adopting import adopt
from bp5.openpmd._model.context import FOLDERS, StoredIteration
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import dtype_of, made_nodes
from bp5.openpmd._options import Options, Settings, dataset_codec

# The standard leaves the precision of these open, so another writer may have chosen a lower one.
_ANY_PRECISION = {"time", "dt", "timeOffset", "position", "gridSpacing", "gridGlobalOffset"}


class SeriesState:
    """The root attributes and settings, and the types that stored attributes must keep."""

    def __init__(
        self, root: dict[str, Any], settings: Settings, backend: str, *, is_root: bool
    ) -> None:
        self.root, self.settings, self.is_root = root, settings, is_root
        self.has_clongdouble = backend != "ADIOS2"
        self.closed = False
        self._types: dict[str, np.dtype[Any]] = {}

    @property
    def is_variable_based(self) -> bool:
        return bool(self.root["iterationEncoding"] == "variableBased")

    def require_open(self) -> None:
        if self.closed:
            raise ErrorWrongAPIUsage("the series is closed")

    def note_types(self, stored: dict[str, Any]) -> None:
        for name in filterfalse(self._types.__contains__, stored):
            self._types[name] = dtype_of(stored[name])

    def check_attribute(self, path: str, name: str, value: Any) -> Any:
        """Within one dataset, ADIOS2 needs an attribute to keep its type."""
        self.require_open()
        known, given = self._types.get(f"{path}/{name}"), dtype_of(value)
        if given.char == "G" and not self.has_clongdouble:
            raise TypeError(printable(f"{path}/{name}: BP5 cannot store the dtype {given}"))
        if known is None or known == given or (given.kind == "b" and known == "u1"):
            return value
        if known.kind in "iufc" and given.kind in "iuf":
            with np.errstate(all="ignore"):
                converted = value.astype(known)
            may_round = known.kind == "f" and name in _ANY_PRECISION
            if may_round or np.array_equal(converted, value, equal_nan=True):
                return converted
        fault = f"is stored as {known.name}, and cannot take {value} ({given.name})"
        raise TypeError(printable(f"{path}/{name} {fault}"))


class PendingIteration:
    """The `WriteContext` of an iteration's objects. Without a step, it holds copies of chunks."""

    stored = None

    def __init__(
        self,
        series: SeriesState,
        index: int,
        finish: Callable[["PendingIteration"], None],
        discard: Callable[["PendingIteration", BaseException], None],
    ) -> None:
        self._series, self.index = series, index
        self.root, self.is_root = series.root, series.is_root
        self.has_clongdouble = series.has_clongdouble
        self.base = "/data" if series.is_variable_based else f"/data/{index}"
        self.is_deleted = False
        self._finish, self._discard = finish, discard
        self.step: bp5.StepWriter | None = None
        self.is_changed = True
        self.has_components = False
        """Whether some component has been given values since the last commit."""
        self.adds_to_stored = self.was_committed = False
        self._handled_at_change = 0
        self.carried: dict[str, dict[str, Any]] = {}
        """The attributes of an earlier copy that this one adds to, by path."""
        self.chunks: list[tuple[str, Any, tuple[int, ...]]] = []
        """The component, start and shape of each put since the last commit."""
        self._held: list[Callable[[bp5.StepWriter], None]] = []
        """The puts and resizes that wait for a step."""
        self._lent: list[Callable[[], None]] = []
        """Each stores the buffer of a `Span`, which the caller may still be filling."""
        self.iteration = Iteration.for_writing(self)
        self._adopted: set[str] = set()
        """The objects that began as those of the stored copy."""
        self._find_stored: Callable[[], StoredIteration] | None = None

    def adopt_stored(self, find: Callable[[], StoredIteration]) -> None:
        """Show the stored copy. It is written again only if something changes."""
        stored = find()
        own_root = self.root | stored.attrs_of("")
        if not (stored.attrs_of(self.base) or stored.children_of(self.base)) or any(
            own_root[name] != self.root[name] for name in FOLDERS
        ):
            raise bp5.UnsupportedError(
                f"iteration {self.index} has a padded name or paths of its own: convert it first"
            )
        adopt(self.iteration, Iteration.for_reading(find, self.base, self.index, self.root))
        self._find_stored = find
        self.end_step(committed=True)

    @property
    def is_adopted(self) -> bool:
        return self._find_stored is not None

    def stored_values(self, path: str) -> StoredIteration:
        if self._find_stored is None:
            raise ErrorWrongAPIUsage(f"{path} cannot be read while the series is written")
        self.require_open()
        if self._lent or any(name == path for name, *_ in self.chunks):
            advice = "close the iteration, and any new one, before reading it"
            raise ErrorWrongAPIUsage(f"{path} has changed: {advice}")
        return self._find_stored()

    def require_open(self) -> None:
        if self.is_deleted or self._series.closed:
            self._series.require_open()
            raise ErrorWrongAPIUsage(f"iteration {self.index} has been deleted or discarded")

    def __reduce__(self) -> NoReturn:
        raise TypeError("an iteration that is being written cannot be pickled")

    def check_attribute(self, path: str, name: str, value: Any) -> Any:
        if self.is_deleted:
            self.require_open()
        value = self._series.check_attribute(path, name, value)
        self.is_changed = True
        return value

    def is_interrupted(self) -> bool:
        """Whether an exception is on its way that arose after the last change to a component."""
        handled = sys.exception()
        return self.is_changed and handled is not None and id(handled) != self._handled_at_change

    def finish(self) -> None:
        self._finish(self)

    def discard(self, error: BaseException) -> None:
        self._discard(self, error)

    def note_change(self) -> None:
        self.is_changed = True

    def note_component(self) -> None:
        self.require_open()
        self.is_changed = self.has_components = True
        self._handled_at_change = id(sys.exception())

    def owner_of(self, path: str) -> str:
        """The path of the mesh or species that `path` lies in."""
        folders = (f"{self.base}/{self.root[k]}" for k in FOLDERS)
        folder = next(filter(path.startswith, folders))
        return folder + path.removeprefix(folder).partition("/")[0]

    def codec_for(self, path: str, dtype: np.dtype[Any] | None, options: Options = None) -> Any:
        """What to pass to `put` as the compression."""
        if not (settings := self._series.settings).has_operators:
            return False
        codec = dataset_codec(options) if options else None
        if codec is None and settings.codecs:
            codec = settings.codec_for(path, path.removeprefix(self.base)[1:])
        is_misfit = isinstance(codec, Codec) and dtype is not None and not takes(codec, dtype)
        return False if is_misfit else codec

    def put(self, name: str, data: Any, shape: Any, start: Any, codec: Any) -> None:
        """Done with `data` when it returns: it is written, or else copied."""
        if self.step is not None:
            self.step.put(name, data, shape=shape, start=start, compression=codec)
            self.is_changed = self.has_components = True
            self._handled_at_change = id(sys.exception())
        else:
            self.note_component()
            copy = data.copy()
            self._held.append(
                lambda step: step.put(name, copy, shape=shape, start=start, compression=codec)
            )
        self.chunks.append((name, start, data.shape))

    def resize(self, name: str, shape: tuple[int, ...]) -> None:
        if self.step is not None:
            self.step.resize(name, shape)
        else:
            self.is_changed = True
            self._held.append(lambda step: step.resize(name, shape))
            self.chunks.append((name, (0,) * len(shape), (0,) * len(shape)))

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
        self.step, self._held, self._lent, self.chunks = None, [], [], []
        self.is_changed = self.has_components = False
        self.adds_to_stored |= committed
        self.was_committed |= committed
        if self.is_adopted:
            self._adopted = {node._path for node in made_nodes(self.iteration)}
            self.is_deleted = not committed  # Its objects show what was never stored.

    def forget_contents(self) -> None:
        """So that memory does not grow with the iterations that are done."""
        if not self.is_adopted:
            self.iteration._forget_contents()
            self.carried, self.adds_to_stored = {}, False

    def carry_over(self, stored: StoredIteration) -> None:
        """Copy an earlier copy's chunks into the step, and keep its attributes.

        Unless this iteration adds to that copy, a component that it has declared begins afresh.
        """
        assert self.step is not None
        nodes = {node._path: node for node in made_nodes(self.iteration)}
        fresh = tuple(
            f"{path}/"
            for path, node in nodes.items()
            if getattr(node, "_value", None) is not None
            or (getattr(node, "_shape", None) and not self.adds_to_stored)
        )
        fresh += tuple(f"{path}/" for path in self._adopted - nodes.keys())  # They are deleted.
        kept = [path for path in stored.paths_below(self.base) if not f"{path}/".startswith(fresh)]
        for name in filter(stored.variables.__contains__, kept):
            node = nodes.get(name)
            for array in stored.variables[name]():
                shape: Any = getattr(node, "_shape", None) or array.shape or (1,)
                codec = getattr(node, "_codec", None) or self.codec_for(name, array.dtype)
                for block in array.blocks:
                    where: Any = {"shape": shape, "start": block.start or (0,)}
                    where = {"shape": bp5.JOINED} if array.kind == "joined" else where
                    self.step.put(name, np.atleast_1d(block.read()), compression=codec, **where)
        unknown = (path for path in kept if path not in self._adopted)
        self.carried = {path: stored.attrs_of(path) for path in unknown if stored.attrs_of(path)}
