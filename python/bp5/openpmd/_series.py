"""A series: the root of the hierarchy."""

import atexit
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

import bp5
from bp5._base.collective import Team
from bp5._base.errors import printable
from bp5._base.exiting import is_in_exit_handler
from bp5._base.extras import load
from bp5._base.location import Location, PathLike, StorageOptions
from bp5._base.misuse import advise_comm
from bp5._base.writing import close_after
from bp5.openpmd._bp_backend.flat_attrs import unflatten
from bp5.openpmd._bp_backend.stream import StreamSource
from bp5.openpmd._bp_backend.writer import SeriesWriter
from bp5.openpmd._dropped import Remainder, close_dropped, close_unless_in_use
from bp5.openpmd._enums import Access, Iteration_Encoding
from bp5.openpmd._errors import ErrorWrongAPIUsage
from bp5.openpmd._finding import is_series as is_series  # Released pickles find it here.
from bp5.openpmd._finding import series_in as series_in  # Likewise.
from bp5.openpmd._iteration_maps import ReadIterations, UpdateIterations, WriteIterations
from bp5.openpmd._model.context import Source, StoredIteration
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import Node, Standard
from bp5.openpmd._notebooks import note_writer
from bp5.openpmd._opening import Opening, layout_of
from bp5.openpmd._options import Options
from bp5.openpmd._tree_backend.source import TreeSource

if TYPE_CHECKING:
    import pandas

_LAYOUT = ("iterationEncoding", "meshesPath", "particlesPath")


class _Root(StoredIteration):
    """The context of a series that is being read. A live writer can add to its attributes."""

    def __init__(self, source: Source) -> None:
        super().__init__({}, {})
        self._source = source

    def attrs_of(self, path: str) -> dict[str, Any]:
        return unflatten(self._source.root).get(path, {})


class _Folder(Standard):
    def convert(self, value: Any) -> Any:
        if not (name := super().convert(value).strip("/")):
            raise ValueError(f"{self.name} cannot be empty")
        return name + "/"


class _Extension(Standard):
    """From openPMD 2 on, extensions are named by text."""

    def convert(self, value: Any) -> Any:
        return value if isinstance(value, str) else super().convert(value)

    def __get__(self, node: Node | None, owner: type | None = None) -> Any:
        stored = None if node is None else node._attrs.get(self.name)
        return stored if isinstance(stored, str) else super().__get__(node, owner)


class Series(Node):
    """An openPMD series. With `comm`, opening and closing are collective.

    Parameters
    ----------
    filepath
        With ``%T`` or ``%06T`` in its name, each iteration has a dataset of its own. The
        endings ``.h5`` and ``.json`` choose those backends.
    access
        An `Access`, or ``"r"``, ``"w"`` or ``"a"``.
    options
        openPMD-api's, as a dict, JSON, TOML or ``@file``. They may stand in the place of `comm`.
    iterations
        Reading: a slice of the indices to show.
    timeout
        Reading: the seconds to wait for the series, and in linear access for each new iteration.
    verify
        Reading: also verify the checksum tiles that a load covers only in part.
    resume_at
        Appending: drop the iterations after this one.
    storage_options
        Reading a URL: fsspec's options, such as credentials.
    **storage
        Writing: options of `bp5.open`.
    """

    openPMD = Standard("openPMD")
    openPMD_extension = _Extension("openPMDextension", "u4")
    base_path = Standard("basePath")
    meshes_path = _Folder("meshesPath")
    particles_path = _Folder("particlesPath")
    iteration_format = Standard("iterationFormat")
    author = Standard("author")
    date = Standard("date")
    machine = Standard("machine")
    software = Standard("software")
    software_version = Standard("softwareVersion")
    software_dependencies = Standard("softwareDependencies")
    backend = "ADIOS2"

    iterations: ReadIterations | WriteIterations
    closed: bool
    _access: Access
    _pattern: Location
    _source: Source | None = None
    _writer: SeriesWriter | None = None
    _slice: slice = slice(None)
    _timeout: float | None = None
    _handled_at_opening = 0
    _finalizer: "weakref.finalize[Any, SeriesWriter] | None" = None

    def __init__(
        self,
        filepath: PathLike,
        access: Access | str = Access.read_only,
        comm: Any = None,
        options: Options = None,
        *,
        iterations: slice | None = None,
        timeout: float | None = None,
        verify: bool = False,
        resume_at: int | None = None,
        storage_options: StorageOptions = None,
        **storage: Any,
    ) -> None:
        if isinstance(comm, str | dict | os.PathLike):
            comm, options = None, comm
        comm = storage.pop("mpi_communicator", comm)
        self._slice, self._timeout = iterations or slice(None), timeout
        self.closed = False
        self._team = team = Team(comm)

        def check() -> Opening:
            return Opening(
                team,
                filepath,
                access,
                options,
                has_slice=iterations is not None,
                timeout=timeout,
                verify=verify,
                resume_at=resume_at,
                storage_options=storage_options,
                storage=storage,
            )

        try:
            opening = team.each("opening a series", check)
            self._access, self._pattern = opening.access, opening.pattern
            self.backend = opening.backend
            if opening.is_reading:
                self._read_from(opening.open_source())
                if not opening.settings.is_stream:  # Its ranks go through the steps together.
                    team.close()
                return
            self._writer = writer = opening.open_writer()
        except BaseException as error:
            advise_comm(error, comm)
            team.close(error)
            raise
        super().__init__(writer, "")
        self._own_attrs = writer.root
        kind = UpdateIterations if self._access is Access.read_write else WriteIterations
        self.iterations = kind(writer, linear=self._access.name.endswith("linear"))
        self._handled_at_opening = id(sys.exception())
        if team.size == 1:  # Closing would otherwise be collective, among other ranks perhaps.
            note_writer(writer.path, self)
        # It holds the writer, and so runs only at exit or when it is called.
        self._finalizer = weakref.finalize(writer, close_dropped, writer, team, os.getpid())
        atexit.register(self._finalizer)  # So it runs before the writers' own finalizers.
        team.call_before_finalizing(self._close_for_finalizing)

    @classmethod
    def _of_stream(cls, reader: bp5.Reader) -> Self:
        """For one that had to be joined to see what it holds. It takes the reader over."""
        series = object.__new__(cls)
        series._pattern, series._access = reader.path, Access.read_linear
        series._team, series.closed = Team(), False
        series._read_from(StreamSource(reader, None))
        return series

    def _read_from(self, source: Source) -> None:
        self._source = source
        super().__init__(_Root(source), "")
        self.iterations = ReadIterations(source)[self._slice]

    @property
    def name(self) -> str:
        return self._pattern.stem

    def _pickled_readers(self) -> list[bytes]:
        """One of each dataset that has been opened for reading."""
        return list(self._source.seen.values()) if self._source else []

    def children(self) -> Iterator[tuple[str, Node]]:
        return ((f"data/{index}", iteration) for index, iteration in self.iterations.items())

    def _label(self) -> str:
        if self.closed:
            return f"Series {self.name}, closed"
        indices = np.array2string(np.array(list(self.iterations)), threshold=8, max_line_width=200)
        encoding = self.attrs.get("iterationEncoding", "empty")
        return f"Series {self.name}, {encoding}, {len(self.iterations)} iterations {indices}"

    def _shown_children(self) -> list[Node]:
        """The last iteration stands for all."""
        has_any = self._source and not self.closed and len(self.iterations)
        return [self.iterations[max(self.iterations)]] if has_any else []

    def _store_attribute(self, name: str, stored: Any) -> None:
        if name in _LAYOUT and self._writer and self._writer.is_fixed:
            known = self._attrs[name].strip("/")
            if str(stored).strip("/") != known:
                raise ErrorWrongAPIUsage(f"{name} stays {known!r} once the series has iterations")
        super()._store_attribute(name, stored)

    def delete_attribute(self, name: str) -> bool:
        is_stored = self._writer is not None and name in self._writer.root_at_opening
        if is_stored and self._access is Access.read_write:
            raise bp5.UnsupportedError(f"the stored root attribute {name!r} cannot be deleted")
        return super().delete_attribute(name)

    @property
    def iteration_encoding(self) -> Iteration_Encoding:
        return Iteration_Encoding(self.get_attribute("iterationEncoding"))

    @iteration_encoding.setter
    def iteration_encoding(self, encoding: Iteration_Encoding) -> None:
        layout = layout_of(self._pattern, Iteration_Encoding(encoding), self.backend)
        for name, value in layout.items():
            self.set_attribute(name, value)

    def set_software(self, name: str, version: str = "unspecified") -> Self:
        self.software, self.software_version = name, version
        return self

    def _linear(self, *, wait: bool) -> ReadIterations:
        if self._source is None:
            raise ErrorWrongAPIUsage("the series is open for writing")
        return ReadIterations(
            self._source, order=partial(self._source.follow, wait, self._timeout)
        )[self._slice]

    def snapshots(self) -> ReadIterations | WriteIterations:
        """The iterations. With `Access.read_linear`, a loop over them follows a live writer."""
        return self._linear(wait=True) if self._access is Access.read_linear else self.iterations

    def read_iterations(self) -> Iterator[Iteration]:
        """In the order of writing. `Access.read_linear` or a timeout follows a live writer."""
        if self._access is Access.read_write:
            return self.iterations.values()
        wait = self._access is Access.read_linear or self._timeout is not None
        return self._linear(wait=wait).values()

    def write_iterations(self) -> WriteIterations:
        """Asking it for a new index closes the iteration before."""
        if self._writer is None:
            raise ErrorWrongAPIUsage("the series is open for reading")
        if isinstance(self.iterations, UpdateIterations):  # A fresh one would replace the stored.
            return self.iterations
        return WriteIterations(self._writer, linear=True)

    def unlisted(self, index: int) -> list[str]:
        """The paths that are stored with an iteration, but have no place among its objects."""
        if self._source is None:
            raise ErrorWrongAPIUsage("the series is open for writing")
        iteration = self.iterations[index]
        stored = iteration._context.stored
        assert stored is not None
        shown = {node.path for _, node in iteration.walk()}
        others = (path for path in stored.paths_below(iteration.path) if path not in shown)
        found = sorted(path for path in others if path in stored.variables or stored.attrs_of(path))
        if not isinstance(self._source, TreeSource):
            return found
        return found + self._source.beside(index)

    def parse_base(self) -> None:
        """The root attributes are read on opening, so nothing is left to do."""

    def flush(self, backend_config: Options = None) -> None:
        """Never needed, and not collective. An iteration is published when it is closed."""
        self._context.flush()

    def to_df(self, particle_species: str, attributes: Sequence[str] = ()) -> "pandas.DataFrame":
        """The particles of all iterations, with a column ``iteration``. Needs pandas."""
        load("pandas", "a DataFrame", extra="pandas")
        import pandas

        tables = [
            iteration.particles[particle_species]
            .to_df(attributes=attributes)
            .assign(iteration=index)
            for index, iteration in self.iterations.items()
            if particle_species in iteration.particles
        ]
        if not tables:
            raise KeyError(f"no iteration has the species {particle_species!r}")
        return pandas.concat(tables, ignore_index=True)

    def close(self) -> None:
        """Close the open iterations and the series. Collective while writing."""
        # In a `finally` block or an exit handler, the script may not have reached its end.
        handled = sys.exception()
        is_abrupt = handled is not None and id(handled) != self._handled_at_opening
        self._close(None, is_abrupt=is_abrupt or is_in_exit_handler())

    def _close_for_finalizing(self, error: BaseException | None) -> None:
        if error is not None and not self.closed:
            self._team.prepare_to_die(error)
        self._close_abruptly()

    def _close_abruptly(self) -> None:
        self._close(None, is_abrupt=True)

    def _close(self, error: BaseException | None, *, is_abrupt: bool = False) -> None:
        self.closed = True
        if self._source is not None:
            self._close_source(self._source, error)
        elif self._writer and self._finalizer and self._finalizer.detach():
            atexit.unregister(self._finalizer)
            if error is not None:
                self._team.prepare_to_give_up(error)
            with self._team:
                self._writer.close(error, is_abrupt=is_abrupt)
                self._team.close(error)

    def _close_source(self, source: Source, error: BaseException | None) -> None:
        if isinstance(source, StreamSource):
            source.reader.__exit__(None, error, None)
            self._team.close(error)
        else:
            source.close()

    def __del__(self) -> None:
        if self._finalizer is None or not (held := self._finalizer.peek()):
            return
        atexit.unregister(self._finalizer)
        is_done = self._writer and self._writer.has_only_closed
        if is_done or self._team.size > 1:  # Ranks would not collect their children together.
            self._finalizer()
            return
        self._finalizer.detach()
        Remainder(*held[2])
        path = held[0].path
        del held
        vars(self).clear()  # From here on, only the script's own references keep it open.
        close_unless_in_use(path)

    def __getstate__(self) -> dict[str, Any]:
        if self._writer is not None:
            raise TypeError("a series that is open for writing cannot be pickled")
        return {name: value for name, value in vars(self).items() if name != "_team"}

    def __bool__(self) -> bool:
        return not self.closed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        close_after(error, self._pattern, partial(self._close, error))


def list_series(series: Series, longer: bool = False) -> None:
    """Print the series' tree. `longer` adds its attributes."""
    print(series)
    for name, value in series.attrs.items() if longer else ():
        print(printable(f"{name}: {value}"))
