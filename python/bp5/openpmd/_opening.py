"""Decides from a path, an access mode and options what a series opens."""

import errno
import time
from typing import Any

import numpy as np

import bp5
from bp5._base.collective import Team
from bp5._base.errors import warn
from bp5._base.location import (
    Location,
    PathLike,
    StorageOptions,
    is_archive_top,
    is_stream,
    locate,
    writable,
)
from bp5._base.patterns import check_pattern, has_dataset, is_file_based, with_extension
from bp5.openpmd._bp_backend.flat_attrs import unflatten
from bp5.openpmd._bp_backend.sinks import FileSink, SingleSink, Sink
from bp5.openpmd._bp_backend.sources import open_source
from bp5.openpmd._bp_backend.stream import StreamSink, StreamSource
from bp5.openpmd._bp_backend.writer import SeriesWriter
from bp5.openpmd._dropped import close_remainder
from bp5.openpmd._enums import Access, Iteration_Encoding
from bp5.openpmd._errors import ErrorWrongAPIUsage
from bp5.openpmd._finding import TREE_EXTENSIONS, series_in
from bp5.openpmd._model.context import Source
from bp5.openpmd._notebooks import close_earlier_writer
from bp5.openpmd._options import Options, load_options, parse_options
from bp5.openpmd._tree_backend.sink import TreeSink
from bp5.openpmd._tree_backend.source import TreeSource, backend_of, converted_backend_of

_MODES = {"r": Access.read_only, "w": Access.create, "a": Access.append}
_READING = (Access.read_only, Access.read_linear)
_TREE_BACKENDS = {name.lower(): name for name in ("HDF5", "JSON", "Zarr")}
_SECONDS_FOR_A_STREAM = 60
"""As in openPMD-api, whose scripts start reader and writer in any order."""


class Opening:
    """The arguments of `Series`. Making one checks them, and is not collective."""

    def __init__(
        self,
        team: Team,
        filepath: PathLike,
        access: Access | str,
        options: Options,
        *,
        has_slice: bool,
        timeout: float | None,
        verify: bool,
        resume_at: int | None,
        storage_options: StorageOptions,
        storage: dict[str, Any],
    ) -> None:
        self._team, self._storage, self._resume_at = team, storage, resume_at
        self._timeout, self._verify = timeout, verify
        self.access = _access_of(access)
        self.is_reading = is_reading = self.access in _READING
        place = locate(filepath, storage_options) if is_reading else writable(filepath)
        given = load_options(options)
        chosen = _TREE_BACKENDS.get(str(given.get("backend")).lower())
        self.pattern = pattern = _pattern_of(
            _named_for_backend(place, chosen), is_reading=is_reading
        )
        close_remainder(pattern)
        if not is_reading and pattern.suffix[1:] in ("bp", "bp4", "bp5", *TREE_EXTENSIONS):
            chosen = None  # A file that its name belies would mislead every reader.
        if is_reading and "backend" not in given:
            chosen = converted_backend_of(pattern)
        self.backend = chosen or backend_of(pattern) or "ADIOS2"
        if chosen == "Zarr" and not is_reading:
            raise bp5.UnsupportedError("a series in Zarr is only read: bp5.convert makes one")
        if self.access is Access.read_write:
            _require_updatable(pattern, team)
        if resume_at is not None and not self.access.name.startswith("append"):
            raise ValueError("resume_at needs the access mode append")
        if is_reading:
            if storage:
                raise TypeError(f"unknown option for reading: {', '.join(storage)}")
        elif has_slice or timeout is not None or verify:
            raise ValueError("iterations, timeout and verify apply only to reading")
        self.settings = settings = parse_options(given, self.backend)
        settings.is_stream |= self.backend == "ADIOS2" and is_stream(pattern)
        if settings.is_stream and (is_file_based(pattern) or self.access is Access.read_write):
            raise ErrorWrongAPIUsage("a stream has no %T in its name, and no read_write")
        if settings.is_stream and is_reading:
            self.access = Access.read_linear

    def open_source(self) -> Source:
        """Collective."""
        team, pattern, probe = self._team, self.pattern, not self.settings.defer_parsing
        timeout, verify = self._timeout, self._verify
        if self.settings.is_stream:
            options = bp5.adios2_options(self.settings.parameters, "r", engine="sst")
            options["timeout"] = timeout or options.get("timeout", _SECONDS_FOR_A_STREAM)
            options["verify"] = verify  # For the warning that a stream ignores it.
            reader = bp5.open(pattern, comm=team, engine="sst", config=False, **options)
            return StreamSource(reader, timeout)
        if self.backend == "ADIOS2":
            return open_source(pattern, team, probe=probe, timeout=timeout, verify=verify)
        return team.each("opening a series", lambda: TreeSource(pattern, self.backend, probe=probe))

    def open_writer(self) -> SeriesWriter:
        """Collective."""
        team, settings, storage, resume_at = (
            self._team,
            self.settings,
            self._storage,
            self._resume_at,
        )
        pattern, append = writable(self.pattern), not self.access.name.startswith("create")
        if pattern.suffix == ".bp4":
            raise bp5.UnsupportedError(f"{pattern}: bp5 reads BP4, but writes only BP5")
        if "events" in storage:
            raise TypeError(
                "a series cannot have its steps cancelled by events: pass async_write=True"
            )
        root = {
            "openPMD": "1.1.0",
            "openPMDextension": np.zeros((), "u4"),
            "basePath": "/data/%T/",
            # From the start: a linear reader would not notice them later.
            "meshesPath": "meshes/",
            "particlesPath": "particles/",
            "software": "bp5",
            "softwareVersion": bp5.__version__,
            "date": time.strftime("%Y-%m-%d %H:%M:%S %z"),
        } | layout_of(pattern, settings.encoding, self.backend)
        close_earlier_writer(pattern)
        sink: Sink
        if self.backend != "ADIOS2":
            sink = TreeSink(
                pattern, self.backend, team, storage, root, append=append, resume_at=resume_at
            )
        elif settings.is_stream:
            given = bp5.adios2_options(settings.parameters, "w", team.size, engine="sst")
            sink = StreamSink(
                pattern, team, given | storage | {"engine": "sst"}, append=False, resume_at=None
            )
        else:
            storage = bp5.adios2_options(settings.parameters, "w", team.size) | storage
            kind = FileSink if is_file_based(pattern) else SingleSink
            sink = kind(pattern, team, storage, append=append, resume_at=resume_at)
        earlier = unflatten(sink.earlier_attrs).get("", {})
        return SeriesWriter(pattern, sink, team, settings, root | earlier, self.backend)


def _named_for_backend(path: Location, backend: str | None) -> Location:
    """The option ``backend`` settles ``%E``."""
    extension = {"HDF5": "h5", "JSON": "json", "Zarr": "zarr"}.get(backend or "")
    return path.with_name(path.name.replace(".%E", f".{extension}")) if extension else path


def _pattern_of(path: Location, *, is_reading: bool) -> Location:
    if path.suffix in (".toml", ".ssc"):
        raise bp5.UnsupportedError(f"{path}: bp5 has no {path.suffix[1:].upper()} backend")
    if is_archive_top(path) and len(patterns := series_in(path)) == 1:
        return patterns[0]
    check_pattern(path)
    return with_extension(path, TREE_EXTENSIONS if is_reading else ())


def _access_of(access: Access | str) -> Access:
    if not isinstance(access, Access):
        known = _MODES | dict(Access.__members__)
        if access not in known:
            raise ValueError(f"access must be an Access, 'r', 'w' or 'a', not {access!r}")
        access = known[access]
    return access


def _require_updatable(pattern: Location, team: Team) -> None:
    if team.size > 1:
        raise bp5.UnsupportedError("read_write takes a single rank: append a new copy instead")
    if not has_dataset(pattern):
        raise FileNotFoundError(errno.ENOENT, "no series to change", str(pattern))


def layout_of(
    pattern: Location, encoding: Iteration_Encoding | None, backend: str
) -> dict[str, Any]:
    file_based, group_based, variable_based = Iteration_Encoding
    if encoding is variable_based and backend != "ADIOS2":
        warn(f"{pattern.name} is group-based: only BP5 can be variable-based", UserWarning)
        encoding = group_based
    in_one_file = variable_based if backend == "ADIOS2" else group_based
    encoding = encoding or (file_based if is_file_based(pattern) else in_one_file)
    if is_file_based(pattern) != (encoding is file_based):
        raise ErrorWrongAPIUsage(
            f"{pattern.name}: a series is file-based if and only if its name has %T"
        )
    formats = {"fileBased": pattern.stem, "groupBased": "/data/%T/", "variableBased": "/data"}
    return {"iterationEncoding": encoding.value, "iterationFormat": formats[encoding.value]}
