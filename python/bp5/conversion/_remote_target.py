"""A Zarr target at a URL. Nothing can be renamed there, so its root comes last instead."""

import errno
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bp5._base.collective import Team
from bp5._base.errors import UnsupportedError
from bp5._base.location import Location, Url, is_zarr
from bp5._base.patterns import is_file_based, matching
from bp5._base.remote.fsspec_source import FsspecSource, WebSource
from bp5._base.remote.waiting import side_by_side
from bp5._trees.store import UNFINISHED_ROOT


@contextmanager
def remote_target(source: Location, target: Url, force: bool, team: Team) -> Iterator[Url]:
    """As `atomic_target`. Only to replace an old target does it write elsewhere first."""

    def prepare() -> Url:
        if target.archive or isinstance(target.source, WebSource):
            raise UnsupportedError(f"{target} can only be read: convert to a path or a bucket")
        if any(character in target.path for character in "*?["):
            raise ValueError(f"{target}: fsspec would take *, ? or [ in a target for a pattern")
        if _lies_in(target.parent, source):
            raise ValueError(f"the target {target} lies within the source")
        for old in (in_the_way := _stores(target)):
            _require_replaceable(source, old, force)
        if not in_the_way:
            return target
        return target.with_name(f"{uuid.uuid4().hex[:8]}.partial") / target.name

    def publish() -> None:
        stores = _stores(unfinished)
        for old in _stores(target) if unfinished != target else ():
            (old / "zarr.json").remove()
            old.remove()
        for store in stores:
            _publish(store, target.with_name(store.name))

    unfinished = team.from_root("preparing the target", prepare, aborts=True)
    try:
        yield unfinished
    except BaseException:
        with suppress(OSError):  # What is left has no root, and `force` replaces it.
            for store in _stores(unfinished) if team.rank == 0 else ():
                store.remove()
        raise
    team.from_root("publishing the target", publish, aborts=True)


def _publish(store: Url, target: Url) -> None:
    files, root = store.source, store / UNFINISHED_ROOT
    assert isinstance(files, FsspecSource)
    if store != target:
        start = len(files.key_of(store.path)) + 1
        names = [key[start:] for key in files.request("find", store.path)]
        names.sort(key=lambda name: not name.startswith(UNFINISHED_ROOT))

        def copy(name: str) -> None:
            files.request("cp_file", (store / name).path, files.key_of((target / name).path))

        side_by_side(copy, names)
    with (root / "zarr.json").open() as metadata:
        files.request("pipe_file", (target / "zarr.json").path, metadata.read())
    (target / UNFINISHED_ROOT).remove()
    if store != target:
        store.remove()


def _lies_in(place: Location, folder: Location) -> bool:
    """By bucket and key alone, since one store goes by several protocols."""

    def key(url: Location) -> str | None:
        while isinstance(url, Url) and url.archive:
            url = url.archive
        return f"{url.path}/" if isinstance(url, Url) else None

    inner, outer = key(place), key(folder)
    return inner is not None and outer is not None and inner.startswith(outer)


def _stores(target: Url) -> list[Url]:
    """What lies at `target`, or at the names that its ``%T`` matches."""
    if not is_file_based(target):
        return [target] if target.exists() else []
    try:
        names = matching(target, (child.name for child in target.parent.iterdir()))
    except FileNotFoundError:
        return []
    return [target.with_name(name) for name in sorted(names)]


def _require_replaceable(source: Location, old: Url, force: bool) -> None:
    if _lies_in(source, old):
        raise ValueError(f"the target {old} is or holds the source")
    if not force:
        raise FileExistsError(errno.EEXIST, "it exists; force replaces it", str(old))
    if not is_zarr(old) and not is_zarr(old / UNFINISHED_ROOT):
        raise FileExistsError(errno.EEXIST, "force replaces only Zarr there", str(old))
