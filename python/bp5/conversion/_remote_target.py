"""A Zarr target at a URL. Nothing can be renamed there, so its root comes last instead."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bp5._base.collective import Team
from bp5._base.errors import UnsupportedError
from bp5._base.location import Location, Url
from bp5._base.patterns import is_file_based, matching
from bp5._base.remote.fsspec_source import FsspecSource, WebSource
from bp5._trees.store import UNFINISHED_ROOT, is_zarr


@contextmanager
def remote_target(source: Location, target: Url, force: bool, team: Team) -> Iterator[Url]:
    """As `atomic_target`, but an old target goes before the new one is written. Collective."""

    def prepare() -> None:
        if target.archive or isinstance(target.source, WebSource):
            raise UnsupportedError(f"{target} can only be read: convert to a path or a bucket")
        if any(character in target.path for character in "*?["):
            raise ValueError(f"{target}: fsspec would take *, ? or [ in a target for a pattern")
        for old in (in_the_way := _stores(target)):
            _require_replaceable(source, old, force)
        for old in in_the_way:
            old.remove()

    def publish() -> None:
        for store in _stores(target):
            files, root = store.source, store / UNFINISHED_ROOT
            assert isinstance(files, FsspecSource)
            with (root / "zarr.json").open() as metadata:
                files.request("pipe_file", (store / "zarr.json").path, metadata.read())
            root.remove()

    team.from_root("preparing the target", prepare, aborts=True)
    try:
        yield target
        team.from_root("publishing the target", publish, aborts=True)
    except BaseException:
        with suppress(OSError):  # What is left has no root, and `force` replaces it.
            for store in _stores(target) if team.rank == 0 else ():
                store.remove()
        raise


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
    if isinstance(source, Url) and f"{source.label}/".startswith(f"{old.label}/"):
        raise ValueError(f"the target {old} is or holds the source")
    if not force:
        raise FileExistsError(errno.EEXIST, "it exists; force replaces it", str(old))
    if not is_zarr(old) and not is_zarr(old / UNFINISHED_ROOT):
        raise FileExistsError(errno.EEXIST, "force replaces only Zarr there", str(old))
