"""Checking a whole dataset, and cutting off a damaged end."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from bp5 import _core
from bp5._dataset import Dataset, ReadSettings
from bp5._errors import DamagedError, LockedError, UnsupportedError
from bp5._findings import Finding, check_blocks
from bp5._open import PathLike, absolute, open
from bp5._text import encode

Progress: TypeAlias = Callable[[float, float], None]
"""Called now and then with the work that is done, and the work in all."""

_UNCLOSED = {
    "alive": "a writer has the dataset open",
    "dead": "the writer ended without closing the dataset; `bp5 repair` closes it",
    "unknown": "the dataset is not closed: its writer is at work, or ended without closing it",
}


@dataclass
class Verification:
    """The result of `verify`."""

    path: Path
    steps: int = 0
    bytes_checked: int = 0
    """Of array data, compared with their checksums."""
    bytes_unchecked: int = 0
    """Of array data without checksums, which were only found to be there."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether nothing worse than a remark was found."""
        return all(finding.severity == "remark" for finding in self.findings)


def _check_step(core: _core.Reader, step: int, result: Verification) -> Iterator[float]:
    """Add what is found to `result`, yielding the share of the step that is done."""

    def note(error: DamagedError | UnsupportedError, name: str | None) -> None:
        is_damage = isinstance(error, DamagedError) or name is None
        result.findings.append(Finding("damage" if is_damage else "remark", str(error), step, name))

    try:
        core.attributes_set_in(step, [b""])
        names = core.step_names(step)
    except (DamagedError, UnsupportedError) as error:
        note(error, None)
        return
    for done, name in enumerate(names):
        yield done / len(names)
        try:
            stored = core.find(step, encode(name))
            assert stored is not None
            result.findings += check_blocks(stored)
            checked, unchecked = core.verify(stored)
        except (DamagedError, UnsupportedError) as error:
            note(error, name)
        else:
            result.bytes_checked += checked
            result.bytes_unchecked += unchecked


def _open_as_stored(path: PathLike) -> Dataset:
    return Dataset(absolute(path), ReadSettings(flatten=False))


def verify(path: PathLike, *, progress: Progress | None = None) -> Verification:
    """Read a whole dataset, and check its structure, its checksums and how its blocks fit."""
    dataset = _open_as_stored(path)
    core = dataset.core
    state = core.refresh()
    result = Verification(dataset.path, core.step_count())
    for step in range(result.steps):
        for share in _check_step(core, step, result):
            if progress:
                progress(step + share, result.steps)
    try:
        core.attributes_set_in(result.steps, [b""])
    except (DamagedError, UnsupportedError) as error:
        result.findings.append(Finding("damage", str(error)))
    if state in _UNCLOSED:
        result.findings.append(Finding("remark", _UNCLOSED[state]))
    return result


@dataclass
class Repair:
    """What `repair` did, or would do."""

    path: Path
    steps_kept: int
    steps_removed: list[Finding]
    """For each, the first damage that was found."""
    bytes_removed: dict[str, int]
    """By file."""
    was_open: bool


def _damage_in(core: _core.Reader, step: int) -> Finding | None:
    result = Verification(Path())
    for _ in _check_step(core, step, result):
        pass
    return next((found for found in result.findings if found.severity == "damage"), None)


def repair(path: PathLike, *, dry_run: bool = False, force: bool = False) -> Repair:
    """Cut a dataset back to its last whole step, and close it. No whole step is removed.

    If a file of a damaged step is missing altogether, the dataset is more likely an unfinished copy
    than the remains of a crash. Then nothing is removed without `force`.
    """
    dataset = _open_as_stored(path)
    core, where = dataset.core, dataset.path
    state = core.refresh()
    if state == "alive":
        raise LockedError(f"{where} is open in a writer")
    kept, removed = core.step_count(), []
    while kept > 0 and (damage := _damage_in(core, kept - 1)):
        if damage.message.endswith(" is missing") and not (force or dry_run):
            raise DamagedError(f"{damage.message}: restore it, or force the repair")
        kept -= 1
        removed.append(damage)
    sizes = _core.sizes_after_cutting(os.fsencode(where), kept)
    excess = {
        name: (where / name).stat().st_size - size
        for name, size in sizes.items()
        if (where / name).exists()
    }
    excess = {name: size for name, size in excess.items() if size > 0}
    if not dry_run and (excess or removed or state != "closed"):
        open(where, "a", keep_steps=kept, durable=True).close()
    return Repair(where, kept, removed[::-1], excess, state != "closed")
