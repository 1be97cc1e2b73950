"""The options of `bp5.open`, and the checks on them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bp5 import _core
from bp5._base.arguments import byte_count, choice, flag, integer, suggestion
from bp5._base.step_filter import StepChoice
from bp5._codecs import Compression, CompressionRules
from bp5._options.storage import FileSystemOptions, Storage
from bp5._options.stream import StreamOptions, stream_options

if TYPE_CHECKING:
    from bp5._tasks.operation import OperationGroup

WRITE_MODES = {
    "w": _core.WriteMode.REPLACE,
    "x": _core.WriteMode.CREATE,
    "a": _core.WriteMode.APPEND,
}
CONVERTING_ENGINES = {"hdf5": ".h5", "zarr": ".zarr"}
"""Each with the suffix of what it makes."""
_ENGINES = ("bp5", "null", "sst", *CONVERTING_ENGINES)
_OF_ANY_STEP = {"stats", "threads", "merge_blocks", "merge_limit"}
_TRANSPORTS = ("posix", "mpiio", "mpiio-independent", "mpiio-collective")


class _CommonOptions(FileSystemOptions, total=False):
    config: str | os.PathLike[str] | Literal[False] | None
    group: str | None
    threads: int | None
    engine: str | None


class ReadOptions(_CommonOptions, total=False):
    steps: StepChoice | None
    storage_options: Mapping[str, Any] | None
    verify: bool
    timeout: float | None


class WriteOptions(_CommonOptions, StreamOptions, total=False):
    keep_steps: int | None
    load_attrs: bool
    atomic: bool
    durable: bool
    checksums: bool
    stats: bool
    compression: Compression
    flatten_steps: bool
    aggregation: str | None
    subfiles: int | None
    aggregators: int | None
    shm_size: int | str | None
    alignment: int | str | None
    stripe_count: int | None
    stripe_size: int | str | None
    transport: str | None
    profile: bool
    merge_blocks: str | None
    merge_limit: int | str | None
    async_write: bool | None
    async_memory: int | str | None
    give_way: bool
    write_behind: bool
    events: "OperationGroup | None"


def converted_path(path: Path, engine: str) -> Path:
    """What one of the `CONVERTING_ENGINES` makes when it is given `path`."""
    return path.with_suffix(CONVERTING_ENGINES[engine]) if path.suffix in (".bp", ".bp5") else path


def names_for(mode: str) -> frozenset[str]:
    return (ReadOptions if mode == "r" else WriteOptions).__optional_keys__


def check_names(options: Iterable[str], mode: str) -> None:
    for name in options:
        if name in names_for(mode):
            continue
        if name in names_for("w" if mode == "r" else "r"):
            raise TypeError(f"the option {name!r} does not apply to mode {mode!r}")
        raise TypeError(f"unknown option {name!r}{suggestion(name, names_for(mode))}")


class WriteSettings:
    """The options for writing, checked. None leaves an option to its default."""

    def __init__(self, mode: str, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self.core = _core_options(mode, given)
        self.rules = CompressionRules(given.get("compression"))
        self.engine = choice("engine", given.get("engine", "bp5"), _ENGINES)
        self.transport = choice("transport", given.get("transport", "posix"), _TRANSPORTS)
        strategy = self.core.aggregation.name
        if (strategy == "TwoLevelShm" and self.transport != "posix") or (
            strategy == "EveryoneWritesSerial" and self.transport == "mpiio-collective"
        ):
            raise ValueError(f"{strategy} cannot use the transport {self.transport}")
        self.events = _event_set(given["events"]) if "events" in given else None
        self.is_async = flag("async_write", given.get("async_write", 0)) or self.events is not None
        self.async_memory = byte_count("async_memory", given.get("async_memory", "256MB"), 1, 2**44)
        self.give_way = flag("give_way", given.get("give_way", True))
        self.write_behind = flag("write_behind", given.get("write_behind", True))
        if self.is_async and self.transport != "posix":
            raise ValueError(f"a background thread cannot call MPI, as {self.transport} would")
        self.is_atomic = flag("atomic", given.get("atomic", False))
        if self.is_atomic and mode == "a":
            raise ValueError("atomic needs mode 'w' or 'x': appending never replaces a dataset")
        if self.engine == "null":
            self.is_atomic = False
            self.core.stats = self.core.checksums = False
            self.core.stripe_count = self.core.stripe_size = 0
            self.transport = "posix"
        if self.engine == "sst":
            self._turn_to_stream(given)

    def _turn_to_stream(self, given: Mapping[str, Any]) -> None:
        """How files are laid out, or written in the background, has no bearing on a stream."""
        if self.events is not None or self.is_atomic:
            raise ValueError("a stream takes neither events nor atomic")
        self.core = _core_options("w", {name: given[name] for name in _OF_ANY_STEP & given.keys()})
        self.core.checksums, self.transport, self.is_async = False, "posix", False
        self.core.use_stream(stream_options(given))


def _event_set(value: object) -> "OperationGroup":
    from bp5._tasks.operation import OperationGroup

    if not isinstance(value, OperationGroup):
        raise TypeError(f"events must be a bp5.EventSet, not {value!r}")
    return value


def _core_options(mode: str, given: Mapping[str, Any]) -> _core.WriteOptions:
    core = _core.WriteOptions()
    core.mode = WRITE_MODES[mode]
    for name, value in given.items():
        match name:
            case "durable" | "checksums" | "stats" | "flatten_steps" | "load_attrs":
                setattr(core, name, flag(name, value))
            case "subfiles" | "aggregators":
                setattr(core, name, integer(name, value, least=1))
            case "shm_size" | "alignment" | "merge_limit":
                setattr(core, name, byte_count(name, value, most=2**40))
            case "threads":
                core.threads = integer(name, value, 0, 1024)
            case "keep_steps":
                if mode != "a":
                    raise ValueError(f"keep_steps needs mode 'a', not {mode!r}")
                core.keep_steps = integer(name, value)
            case "aggregation":
                known = _core.Aggregation.__members__
                core.aggregation = known[choice(name, value, known)]
            case "merge_blocks" if value is not False:
                core.merging = _core.Merging[choice(name, value, _core.Merging.__members__)]
            case "stripe_count":
                core.stripe_count = integer(name, value, -1, 2000) % 2**64
            case "stripe_size":
                core.stripe_size = byte_count(name, value, most=2**32 - 1)
                if core.stripe_size % 2**16:
                    raise ValueError(f"stripe_size must be a multiple of 64 KiB, not {value!r}")
            case "profile" if flag(name, value):
                core.use_profile()
    if "alignment" not in given:
        core.alignment = core.stripe_size
    core.storage = Storage.of(**given).for_core()
    core.storage.alignment = core.alignment or None
    return core
