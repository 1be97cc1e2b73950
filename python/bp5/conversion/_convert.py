"""`bp5.convert`: checks the options, and picks the route from the source to the target."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import bp5
from bp5._base.collective import Team
from bp5._base.errors import tell
from bp5._base.location import Location, PathLike, StorageOptions, Url, is_stream
from bp5._base.patterns import is_file_based
from bp5._trees.store import Store
from bp5.conversion._job import Job, Report
from bp5.conversion._paths import (
    atomic_target,
    require_existing,
    source_format,
    source_path,
    target_format,
    target_path,
)
from bp5.conversion._sources.bp import BpSource
from bp5.conversion._targets.steps_to_bp import Decomposition, steps_to_bp, stored_blocks
from bp5.conversion._targets.steps_to_tree import steps_to_tree
from bp5.layouts import Layout

_SHARED_FORMATS = ("bp5", "zarr")
_USUAL_BASES = ("/data/%T/", "/data/%T", "/data/", "/data")


def convert(
    source: PathLike,
    target: PathLike,
    *,
    format: str | None = None,
    steps: str | slice | int | Iterable[int] | None = None,
    variables: str | Iterable[str] | None = None,
    chunks: Sequence[int] | None = None,
    compression: Any = None,
    memory: int = 256 * 2**20,
    force: bool = False,
    plain: bool = False,
    follow: bool = False,
    timeout: float | None = None,
    comm: Any = None,
    progress: Callable[[float, float], None] | None = None,
    storage_options: StorageOptions = None,
    target_options: StorageOptions = None,
) -> Report:
    """Convert BP to HDF5, Zarr 3, NetCDF-4 or BP5, or any of those three to BP5.

    The target appears only when it is complete, or has the whole steps of a stream that was cut
    off. An openPMD series stays one, and goes from any of these formats and JSON to any other. In
    its path, ``%T`` stands for the iteration. With `comm` this is collective.

    Parameters
    ----------
    format
        The target's: ``"hdf5"``, ``"zarr"``, ``"netcdf"``, ``"json"`` or ``"bp5"``. By default
        its suffix tells: ``.h5``, ``.zarr``, ``.nc``, ``.json`` or ``.bp``.
    steps
        As in `bp5.open`. In a series the numbers are the iterations' indices.
    variables
        Names, or shell patterns in which ``*`` also matches a slash.
    chunks
        The chunk shape, without the step, of the arrays with that many axes.
    compression
        ``"NAME"`` or ``"NAME:LEVEL"``, such as ``"gzip:4"``. For BP5, also as in `bp5.open`.
    memory
        The bytes that each rank may take for values on their way.
    force
        Replace the target if it exists.
    plain
        Treat an openPMD series as any other dataset.
    follow
        Also convert the steps that a live writer adds, until it closes or dies.
    timeout
        Following: the seconds to wait for the source, and for each new step.
    comm
        An mpi4py communicator. Its ranks share the work for Zarr and BP5.
    progress
        Called with the steps that are done, as a fraction, and those that are known.
    storage_options, target_options
        fsspec's options for a source at a URL, and for a Zarr target at one.
    """

    def plan(team: Team) -> Task:
        origin, path = source_path(source, storage_options), target_path(target, target_options)
        if (kind := target_format(path, format)) in ("bp5", "json") and chunks is not None:
            raise ValueError("chunks apply to HDF5, Zarr and NetCDF; for BP5, use reorganize")
        if is_stream(origin) and (kind != "bp5" or is_file_based(path)):
            raise bp5.UnsupportedError(f"{origin} is a stream: save it as one BP5 dataset first")
        if timeout is not None and not (follow or is_stream(origin)):
            raise ValueError("a timeout applies only to following, and to a stream")
        lengths = Layout(chunks=chunks).chunks
        job = Job(team, steps, variables, compression, memory, progress, lengths, follow, timeout)
        return Task(job, origin, path, kind, plain)

    return carry_out(plan, comm, force)


class Task(NamedTuple):
    job: Job
    source: Location
    target: Location
    kind: str
    """The target's format."""
    plain: bool
    cut: Decomposition = stored_blocks
    last_check: Callable[[], None] = lambda: None
    """Raises, on every rank, if the finished target is not to be published."""

    def alone(self) -> "Task":
        """For a rank that does all the work."""
        return self._replace(job=replace(self.job, team=Team()))

    def report(self) -> Report:
        """Of this rank's work."""
        job = self.job
        own = list(job.converted), job.bytes_copied, job.renamed, list(job.findings)
        return Report(self.target, self.kind, *own)


def carry_out(plan: Callable[[Team], Task], comm: Any, force: bool) -> Report:
    """Collective."""
    with Team(comm) as team:
        task = team.each("checking the conversion", partial(plan, team))
        if is_stream(task.source):
            save = partial(_save_stream, task.alone(), force)
            return team.from_root("converting", save, aborts=True)
        with _unfinished_target(task, force) as unfinished:
            if task.kind in _SHARED_FORMATS:
                _run(task, unfinished)
            else:
                task = task.alone()
                team.from_root("converting", partial(_run, task, unfinished), aborts=True)
            reports = team.gather("reporting", task.report())
    findings = list({finding: None for report in reports for finding in report.findings})
    total = sum(report.bytes_copied for report in reports)
    return replace(reports[0], target=task.target, bytes_copied=total, findings=findings)


def _unfinished_target(task: Task, force: bool) -> AbstractContextManager[Location]:
    if not isinstance(task.target, Url):
        return atomic_target(task.source, task.target, force, task.job.team)
    if task.kind != "zarr":
        raise bp5.UnsupportedError(f"{task.target}: only Zarr can be written to a URL")
    from bp5.conversion._remote_target import remote_target

    return remote_target(task.source, task.target, force, task.job.team)


def _run(task: Task, target: Location) -> None:
    job, source, kind = task.job, task.source, task.kind
    job.target = target
    with ExitStack() as cleanup:
        is_series, opened = job.team.each("opening the source", partial(_open, task, cleanup))
        if is_file_based(target) and not is_series:
            raise ValueError(f"%T in the target needs an openPMD series, and {source} is none")
        if kind == "json" and not is_series:
            raise ValueError(f"JSON holds only an openPMD series, and {source} is none")
        if is_series and kind in ("bp5", "json"):
            from bp5.conversion._targets.series_copy import copy_series

            copy_series(job, opened, target, kind, task.cut)
        elif is_series:
            from bp5.conversion._targets.series_to_tree import series_to_tree

            series_to_tree(job, opened, target, partial(_store, job, kind, openpmd=True))
        elif kind == "bp5":
            steps_to_bp(job, opened, target, task.cut)
        else:
            with _store(job, kind, target) as store:
                steps_to_tree(job, opened, store)
    if job.steps is not None and not job.converted:
        noun = "iterations" if is_series else "steps"
        raise ValueError(f"{source} has none of the {noun} {job.steps!r}")
    if job.patterns is not None and not job.has_match:
        raise ValueError(f"{source}: no variable matches {' or '.join(job.patterns) or 'nothing'}")
    if job.chunks is not None and not job.team.any("checking the chunks", job.has_used_chunks):
        job.remark(f"the chunks are ignored, since no array is {len(job.chunks)}-D within a step")
    task.last_check()


def _save_stream(task: Task, force: bool) -> Report:
    """Its steps cannot be had again, so those that are saved outlast a lost writer and Ctrl-C."""
    from bp5.conversion._sources.stream import StreamSource

    job, loss = task.job, None
    with _unfinished_target(task, force) as unfinished:
        job.target = unfinished
        try:
            with bp5.open(task.source, timeout=job.timeout, config=False) as reader:
                steps_to_bp(job, StreamSource(job, reader), unfinished, task.cut)
        except (bp5.AbortedError, KeyboardInterrupt, SystemExit) as error:
            if not job.converted:
                raise
            loss = error
    if loss is not None:
        # Ctrl-C may have come between the commit of a step and its counting.
        with bp5.open(task.target, config=False) as saved:
            kept = f"{task.target} has the {len(saved.steps)} steps before"
        if isinstance(loss, bp5.AbortedError):
            raise bp5.AbortedError(f"{loss}; {kept}")
        tell(f"{kept} the interruption")
        raise loss
    if job.patterns is not None and not job.has_match:
        job.remark(f"no variable matches {' or '.join(job.patterns) or 'nothing'}")
    return task.report()


def _store(job: Job, kind: str, path: Location, *, openpmd: bool = False) -> Store:
    store_type: type[Store] = getattr(
        import_module(f"bp5._trees.{kind}"), f"{kind.capitalize()}Store"
    )
    return store_type(path, job.compression, openpmd=openpmd)


def _open(task: Task, cleanup: ExitStack) -> tuple[bool, Any]:
    """Whether the source is to be read as a series, and a `SeriesSource` or a `StepSource`."""
    job, source, kind, plain = task.job, task.source, task.kind, task.plain
    if plain and is_file_based(source):
        raise ValueError(f"{source} names a series, which cannot be one plain dataset")
    if (origin := source_format(source)) != "bp5":
        if job.follow:
            raise ValueError(f"only BP can be followed, and {source} is {origin}")
        require_existing(source)
        backend = "hdf5" if origin == "netcdf" else origin
        if (tree := _plain_tree(task, backend, cleanup)) is None:
            return True, _open_series(task, backend, cleanup)
        if kind != "bp5":
            raise bp5.UnsupportedError(
                f"{source}: bp5 does not convert {origin} to {kind}; go through BP5"
            )
        return False, tree
    if not is_file_based(source):
        reader = bp5.open(source, timeout=job.timeout, verify=True, config=False)
        cleanup.enter_context(reader)
        # Copied step by step, a series keeps its encoding and all that lies beside the standard.
        is_whole = job.steps is None and job.patterns is None and not is_file_based(task.target)
        if plain or (kind == "bp5" and is_whole) or not _is_series(job, reader):
            return False, BpSource(job, reader)
    return True, _open_series(task, None, cleanup)


def _open_series(task: Task, backend: str | None, cleanup: ExitStack) -> Any:
    from bp5.conversion._sources.series import SeriesSource

    return SeriesSource(
        task.job, task.source, backend, cleanup, keeps_clongdouble=task.kind != "bp5"
    )


def _is_series(job: Job, reader: bp5.Reader) -> bool:
    if job.follow:
        next(reader.follow(job.timeout), None)
    # Loading bp5.openpmd takes longer than converting a small dataset.
    if reader.steps and "/openPMD" not in {*reader.steps[0], *reader.steps[0].attrs_set("/*")}:
        return False
    from bp5.openpmd import is_series

    return is_series(reader)


def _plain_tree(task: Task, backend: str, cleanup: ExitStack) -> Any:
    """A `StepSource`, or None if the tree is to be read as a series."""
    from bp5.conversion._sources.open_tree import Tree
    from bp5.conversion._sources.tree import TreeSource

    job, source, plain = task.job, task.source, task.plain
    if backend == "json" and plain:
        raise bp5.UnsupportedError(f"{source}: JSON converts only as an openPMD series")
    if backend == "json" or is_file_based(source):
        return None
    library = import_module(f"bp5._trees.{backend}_source")
    reader = cleanup.enter_context(library.open_tree(source, job.remark))
    if not plain and "openPMD" in reader.root.attrs and "bp5_steps" not in reader.root.attrs:
        base = reader.attrs_of(reader.root).get("basePath", "/data/%T/")
        if base in _USUAL_BASES or task.kind != "bp5":
            return None
        job.remark(f"it is converted as plain variables, since its basePath is {base!r}")
    return TreeSource(job, Tree(job, reader))
