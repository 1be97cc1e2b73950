"""Builds the target in a folder beside it, and gives it its name only once it is complete."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import bp5
from bp5._base.collective import Team
from bp5._base.location import existing
from bp5._trees.store import is_zarr

_BP_MEMBER = re.compile(r"md\.idx|(md|mmd|data)\.\d+|profiling\.json")


@contextmanager
def atomic_target(source: Path, target: Path, force: bool, team: Team) -> Iterator[Path]:
    """Gives the path to write in place of `target`. Collective."""

    def prepare() -> Path:
        target.parent.mkdir(parents=True, exist_ok=True)
        _replaceable(source, target, force)
        prefix = target.name.replace("%", "")[:50] + "."
        return Path(tempfile.mkdtemp(".partial", prefix, target.parent))

    def publish() -> None:
        (folder / "old").mkdir()
        new = [(path, target.with_name(path.name)) for path in (folder / "new").iterdir()]
        old = [(path, folder / "old" / path.name) for path in _replaceable(source, target, force)]
        _rename_all(old + new)

    folder = team.from_root("preparing the target", prepare, aborts=True)
    try:
        team.from_root("preparing the target", (folder / "new").mkdir, aborts=True)
        yield folder / "new" / target.name
        team.from_root("publishing the target", publish, aborts=True)
    finally:
        if team.rank == 0:
            shutil.rmtree(folder, ignore_errors=True)


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    """All or none."""
    try:
        for before, after in moves:
            before.rename(after)
    except BaseException:
        for before, after in reversed(moves):
            if not os.path.lexists(before):
                after.rename(before)
        raise


def _replaceable(source: Path, target: Path, force: bool) -> list[Path]:
    """What is in the way. Raises unless it may go."""
    places = [path.resolve() for path in existing(source)] if source.parent.is_dir() else []
    if any(target.parent.resolve().is_relative_to(place) for place in places):
        raise ValueError(f"the target {target} lies within the source")
    for path in (found := existing(target)):
        if any(place.is_relative_to(path.resolve()) for place in places):
            raise ValueError(f"the target {path} is or holds the source")
        if not force:
            raise FileExistsError(errno.EEXIST, "it exists; force replaces it", str(path))
        if path.is_dir() and not is_zarr(path):
            _require_idle_dataset(path)
    return found


def _require_idle_dataset(path: Path) -> None:
    for name in os.listdir(path):
        if not _BP_MEMBER.fullmatch(name):
            cause = f"force replaces only a dataset, and {name!r} belongs to none"
            raise FileExistsError(errno.EEXIST, cause, str(path))
    state = "closed"
    with suppress(bp5.Error, OSError), bp5.open(path, config=False) as reader:
        state = reader.refresh()
    if state == "alive":
        raise bp5.LockedError(f"{path} is being written")
