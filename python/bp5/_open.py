"""`bp5.open`."""

import os
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from bp5._base.arguments import choice, switch
from bp5._base.collective import Communicator, Team
from bp5._base.errors import warn
from bp5._base.location import (
    Location,
    PathLike,
    contact_file,
    current_place,
    is_stream,
    locate,
    writable,
)
from bp5._base.misuse import advise_comm
from bp5._options.options import (
    CONVERTING_ENGINES,
    WRITE_MODES,
    ReadOptions,
    WriteOptions,
    WriteSettings,
    check_names,
)
from bp5._options.stream import StreamOptions
from bp5._read.reader import Reader
from bp5._write.session import agreed_settings
from bp5._write.writer import Writer


@overload
def open(
    path: PathLike,
    mode: Literal["r"] = "r",
    *,
    comm: "Communicator | Team | None" = None,
    **options: Unpack[ReadOptions],
) -> Reader: ...
@overload
def open(
    path: PathLike,
    mode: Literal["w", "x", "a"],
    *,
    comm: "Communicator | Team | None" = None,
    **options: Unpack[WriteOptions],
) -> Writer: ...
def open(
    path: PathLike, mode: str = "r", *, comm: "Communicator | Team | None" = None, **options: Any
) -> Reader | Writer:
    """Open a dataset. With `comm` this is collective, and if it fails, it raises on every rank.

    Parameters
    ----------
    path
        The dataset's directory, by custom named ``*.bp``. For reading, also any URL of fsspec's,
        or a tar or zip archive that holds one dataset. A name that ends in ``.sst`` is a stream.
    mode
        ``"r"`` reads. ``"w"`` writes a new dataset in place of any old one, ``"x"`` does so only
        if the path is free, and ``"a"`` appends to a dataset or makes it.
    comm
        The mpi4py communicator of the ranks that share the dataset.

    Other Parameters
    ----------------
    steps
        Reading: the steps to show, as a slice, as indices, or as ADIOS2's text (``"0:n:10"``).
    storage_options
        Reading a URL: fsspec's options, such as credentials.
    threads
        The most threads for one read, or for compressing one block. By default a rank's share of
        the processors, up to 8.
    verify
        Reading: also verify the tiles that a read covers only in part.
    storage, request_size, requests_in_flight, join_gap
        ``"local"``, ``"network"`` or ``"nfs"``, the size of a request, how many may wait side by
        side on a node, and how far apart ranges are read as one. By default the file system's
        type decides.
    timeout
        Reading: how many seconds to wait for the dataset, or a stream's writer, to appear.
    keep_steps
        Appending: how many steps to keep. -1 keeps all, -2 all but the last, and so on.
    load_attrs
        Appending: False neither shows the attributes of earlier runs nor checks their types, which
        spares reading every step when one is first used.
    atomic
        Writing: keep the old dataset until the new one is closed, and then replace it in one act.
        After an exception, or without `Writer.close`, the new one is discarded.
    durable
        Writing: sync each step, so that it survives a power loss. False by default.
    compression
        Writing: a codec such as `Blosc` or `Zfp`, a lossless one's name, or a mapping from patterns
        of names to those.
    checksums, stats
        Writing: store checksums of the data, and each block's range. True by default.
    async_write
        Writing: leave all but checking and copying to a background thread. By default, whether
        ``BP5_ASYNC`` is 1.
    events
        Writing: an `EventSet` for the operations. It implies `async_write`, and `Writer.close`
        then does not wait.
    async_memory, give_way
        Writing asynchronously: the size of the pool for copies, 256 MiB by default, and whether
        the background starts on a step only when it ends or the pool is full, as by default.
    write_behind
        Writing asynchronously: False keeps all that was written in the page cache.
    config, group
        A TOML file, or ADIOS2's XML or YAML, with defaults for the other options, and the part of
        it to use. By default the file that ``BP5_CONFIG`` names. ``config=False`` ignores both
        that and ``BP5_ASYNC``.
    aggregation
        Writing: ``"EveryoneWrites"`` (the default), ``"EveryoneWritesSerial"``, ``"TwoLevelShm"``
        or ``"DataSizeBased"``.
    subfiles, aggregators
        Writing: the number of data files, and of ranks that write for others.
    shm_size, alignment, stripe_count, stripe_size
        Writing: an aggregator's shared memory, what large blocks start on a multiple of, and
        Lustre's striping. Sizes are bytes, or text such as ``"4MB"``.
    engine
        ``"bp5"``, or ``"sst"`` for a stream, whatever the suffix. For writing also ``"null"`` to
        check the input and write nothing, or ``"hdf5"`` or ``"zarr"`` to convert on closing.
    readers, reader_timeout
        Writing a stream: how many readers opening waits for, 1 by default, and the most seconds
        that the writer ever waits for one, 600 by default.
    queue_limit, queue_full
        Writing a stream: the steps that are kept for readers, 2 by default or 0 for any number.
        One more has to wait (``"block"``, the default), or is lost (``"discard"``).
    distribution
        Writing a stream: each step goes to ``"all"`` readers, or to one by ``"round_robin"`` or
        ``"on_demand"``.
    address, contact_permissions
        Writing a stream: the address or interface to listen on, by default that in
        ``BP5_ADDRESS`` or else loopback, and who may read the contact file, by default ``0o600``.
    transport
        Writing: ``"posix"``, ``"mpiio"`` or ``"mpiio-collective"``.
    merge_blocks, merge_limit
        Writing: ``"rank"`` or ``"node"`` joins their blocks that fill a cuboid, up to a size of
        64 MiB by default.
    flatten_steps
        Writing: have readers show all steps of a new dataset as one.
    profile
        Writing: store where each rank's time went in ``profiling.json``.
    """

    def check() -> Location:
        if mode not in ("r", *WRITE_MODES):
            raise ValueError(f"mode must be 'r', 'w', 'x' or 'a', not {mode!r}")
        named = (
            locate(path, options.pop("storage_options", None)) if mode == "r" else writable(path)
        )
        check_names(options, mode)
        if mode == "r":
            return current_place(named)
        if current_place(named) != named and team.rank == 0:
            from bp5._base.draft import Draft

            Draft(writable(named)).close()  # That gives the dataset its name back.
        return named

    team = Team(comm)
    try:
        where = team.each("opening a dataset", check)
        given = {name: value for name, value in options.items() if value is not None}
        options = _defaults(team, mode, given)
        options |= given
        engine = _engine_for(where, mode, given, options.pop("engine", None))
        where = contact_file(where) if engine == "sst" else where
        if mode != "r":
            options["engine"] = engine
            return _open_writer(writable(where), mode, team, agreed_settings(mode, team, options))
        if engine == "sst":
            from bp5._read.stream import StreamReader

            _warn_of_file_options(given)
            return StreamReader(writable(where), team, **options)  # It ends the team.
        reader = Reader(where, team, **options)
    except BaseException as error:
        advise_comm(error, comm)
        team.close(error)
        raise
    team.close()
    return reader


def _engine_for(path: Location, mode: str, given: dict[str, Any], chosen: Any) -> Any:
    """`chosen` may come from a configuration, whose usual engine gives way to the suffix."""
    engine = chosen.lower() if isinstance(chosen, str) else chosen
    if mode == "r" and "engine" in given:
        return choice("the engine for reading", chosen, ("bp5", "sst"))
    if "engine" not in given and (engine in (None, "bp5") or (mode == "r" and engine != "sst")):
        engine = "sst" if is_stream(path) else "bp5"
    if engine not in ("sst", "null") and (
        misplaced := StreamOptions.__optional_keys__ & given.keys()
    ):
        raise TypeError(f"the option {min(misplaced)!r} applies only to a stream, such as live.sst")
    return engine


def _warn_of_file_options(given: dict[str, Any]) -> None:
    """Not of those from a configuration, which serves files too."""
    for name in sorted(given.keys() - {"engine", "steps", "threads", "timeout"}):
        if given[name] is not False:
            warn(f"the option {name!r} applies only to files, so a stream ignores it", UserWarning)


def _open_writer(path: Path, mode: str, team: Team, settings: WriteSettings) -> Writer:
    kind = Writer
    if settings.engine in CONVERTING_ENGINES:
        from bp5._convert_on_close import AtomicConvertingWriter, ConvertingWriter

        kind = AtomicConvertingWriter if settings.is_atomic else ConvertingWriter
    elif settings.engine == "sst":
        from bp5._write.stream import StreamWriter

        kind = StreamWriter
    elif settings.is_atomic:
        from bp5._write.atomic import AtomicWriter

        kind = AtomicWriter
    return kind(path, mode, team, settings)


def _defaults(team: Team, mode: str, given: dict[str, Any]) -> dict[str, Any]:
    """From the configuration and the environment, as rank 0 finds them. Collective.

    Takes ``config`` and ``group`` out of `given`.
    """
    config, group = given.pop("config", None), given.pop("group", None)

    def read() -> dict[str, Any]:
        if config is False:
            return {}
        options: dict[str, Any] = {}
        if file := config or os.environ.get("BP5_CONFIG"):
            from bp5._options.config import configured_options

            options = configured_options(file, group, mode, team.size)
        transport = given.get("transport") or options.get("transport", "posix")
        if mode != "r" and str(transport).lower() == "posix" and switch("BP5_ASYNC"):
            options["async_write"] = True
        return options

    return team.from_root("reading the configuration", read)
