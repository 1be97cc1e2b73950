"""Checking a whole dataset, and cutting off a damaged end."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bp5 import _core
from bp5._base.errors import DamagedError, LockedError, UnsupportedError
from bp5._base.location import (
    INDEX_FILE,
    STEPS_FILE,
    Location,
    PathLike,
    StorageOptions,
    Url,
    current_place,
    locate,
    stored_size,
    writable,
)
from bp5._base.values import encode
from bp5._open import open
from bp5._read.findings import Finding, check_blocks
from bp5._read.handle import AT_END, ReadHandle, ReadSettings, await_dataset
from bp5._tasks import await_queued

Progress: TypeAlias = Callable[[float, float], None]
"""Called now and then with the work that is done, and the work in all."""

_SMALL_BYTES = 2**22
_MOST_SMALL_ARRAYS = 256

_UNCLOSED = {
    "alive": "a writer has the dataset open",
    "dead": "the writer ended without closing the dataset; `bp5 repair` closes it",
    "unknown": "the dataset is not closed: its writer is at work, or ended without closing it",
}


@dataclass
class Verification:
    """The result of `verify`."""

    path: Location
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


def _raise_if_from_other_machine(error: Exception) -> None:
    """Such a dataset can be called neither sound nor damaged."""
    if getattr(error, "_is_from_other_machine", False):
        raise error


def _note_types(step: int, attrs: dict[str, Any], known: dict[str, str]) -> Iterator[Finding]:
    """Finds attributes whose stored types are not those in `known`, which it updates."""
    for name, value in attrs.items():
        given = "string" if isinstance(value, str | list) else _stored_type(value.dtype)
        if (earlier := known.setdefault(name, given)) != given:
            known[name] = given
            when = "after the last step" if step == AT_END else f"in step {step}"
            change = f"attribute {name!r} changes its type from {earlier} to {given} {when}"
            message = f"{change}, so ADIOS2 refuses the dataset"
            yield Finding("inconsistency", message, None if step == AT_END else step)


@cache
def _stored_type(dtype: np.dtype[Any]) -> str:
    return {"bool": "uint8", "float16": "float32"}.get(dtype.name, dtype.name)


def _finding_for(error: DamagedError | UnsupportedError, step: int, name: str | None) -> Finding:
    _raise_if_from_other_machine(error)
    is_damage = isinstance(error, DamagedError) or name is None
    return Finding("damage" if is_damage else "remark", str(error), step, name)


def _is_small(stored: _core.StoredArray) -> bool:
    cells = stored.counts.prod(axis=1, dtype=float).sum()
    return bool(stored.block_count > 0 and cells * stored.dtype.itemsize < _SMALL_BYTES)


def _check_together(
    core: _core.Reader, arrays: list[_core.StoredArray], result: Verification
) -> None:
    """Empties `arrays`. One by one, each would cost a round trip."""
    from bp5._base.remote.waiting import side_by_side

    def check(stored: _core.StoredArray) -> tuple[int, int] | Finding:
        try:
            return core.verify(stored)
        except (DamagedError, UnsupportedError) as error:
            return _finding_for(error, stored.step, stored.name)

    for outcome in side_by_side(check, arrays):
        if isinstance(outcome, Finding):
            result.findings.append(outcome)
        else:
            result.bytes_checked += outcome[0]
            result.bytes_unchecked += outcome[1]
    arrays.clear()


def _check_step(
    core: _core.Reader,
    step: int,
    result: Verification,
    attribute_types: dict[str, str],
    doubts: list[str] | None = None,
    later: list[_core.StoredArray] | None = None,
) -> Iterator[float]:
    """Add what is found to `result`, yielding the share of the step that is done.

    `doubts` gets the damage that may be none: a missing file, or a step from a later bp5.
    `later` gets the small arrays, whose values are then not checked here.
    """

    def note(error: DamagedError | UnsupportedError, name: str | None) -> None:
        result.findings.append(finding := _finding_for(error, step, name))
        is_doubtful = finding.severity == "damage" and getattr(error, "_may_be_intact", False)
        if is_doubtful and doubts is not None:
            doubts.append(str(error))

    try:
        result.findings += _note_types(step, core.attributes_set_in(step, []), attribute_types)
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
            if later is not None and _is_small(stored):
                later.append(stored)
                continue
            checked, unchecked = core.verify(stored)
        except (DamagedError, UnsupportedError) as error:
            note(error, name)
        else:
            result.bytes_checked += checked
            result.bytes_unchecked += unchecked


def _open_as_stored(where: Location) -> ReadHandle:
    await_queued(where)
    return await_dataset(where, ReadSettings(flatten=False), 0)


def _has_lost_index(dataset: Location) -> bool:
    try:
        return stored_size(dataset, STEPS_FILE) > 0 and stored_size(dataset, INDEX_FILE) == 0
    except (FileNotFoundError, NotADirectoryError):
        return False


def verify(
    path: PathLike, *, progress: Progress | None = None, storage_options: StorageOptions = None
) -> Verification:
    """Read a whole dataset, and check its structure, checksums, blocks and attributes' types."""
    dataset = _open_as_stored(current_place(locate(path, storage_options)))
    core, state = dataset.core, dataset.refresh()
    result = Verification(dataset.path, core.step_count())
    attribute_types: dict[str, str] = {}
    small: list[_core.StoredArray] | None = [] if isinstance(dataset.path, Url) else None
    for step in range(result.steps):
        for share in _check_step(core, step, result, attribute_types, later=small):
            if progress:
                progress(step + share, result.steps)
        if small and (len(small) >= _MOST_SMALL_ARRAYS or step == result.steps - 1):
            _check_together(core, small, result)
    try:
        result.findings += _note_types(AT_END, core.attributes_set_in(AT_END, []), attribute_types)
    except (DamagedError, UnsupportedError) as error:
        _raise_if_from_other_machine(error)
        result.findings.append(Finding("damage", f"the closing attributes: {error}"))
    if result.steps == 0 and _has_lost_index(dataset.path):
        message = f"{dataset.path / INDEX_FILE} is empty, but {STEPS_FILE} is not"
        result.findings.append(Finding("damage", message))
    if state in _UNCLOSED:
        result.findings.append(Finding("remark", _UNCLOSED[state]))
    return result


@dataclass
class Repair:
    """What `repair` did, or would do."""

    path: Path
    steps_kept: int
    was_open: bool
    steps_removed: list[Finding] = field(default_factory=list)
    """For each, the first damage that was found."""
    closing_attrs_removed: bool = False
    """Whether the attributes set after the last step go, with that step or as damaged."""
    bytes_removed: dict[str, int] = field(default_factory=dict)
    """By file."""
    needs_force: str | None = None
    """Why cutting may be the wrong cure."""


def _damage_in(core: _core.Reader, step: int, doubts: list[str]) -> list[Finding]:
    result = Verification(Path())
    for _ in _check_step(core, step, result, {}, doubts):
        pass
    return [found for found in result.findings if found.severity == "damage"]


def _excess_bytes(path: Path, steps: int) -> dict[str, int]:
    sizes = _core.sizes_after_cutting(os.fsencode(path), steps)
    excess = {
        name: (path / name).stat().st_size - size
        for name, size in sizes.items()
        if (path / name).exists()
    }
    return {name: size for name, size in excess.items() if size > 0}


def _plan_repair(path: Path) -> Repair:
    dataset = _open_as_stored(path)
    if (name := dataset.core.format()) != "BP5":
        raise UnsupportedError(f"cannot repair {dataset.path}: it is {name}, which bp5 only reads")
    core = dataset.core
    state = core.refresh()
    if state == "alive":
        raise LockedError(f"{dataset.path} is open in a writer")
    plan = Repair(path, core.step_count(), was_open=state != "closed")
    doubts: list[str] = []
    while plan.steps_kept > 0 and (damage := _damage_in(core, plan.steps_kept - 1, doubts)):
        plan.steps_kept -= 1
        plan.steps_removed.append(damage[0])
    if doubts:
        plan.needs_force = doubts[-1]
    plan.steps_removed.reverse()
    try:
        plan.closing_attrs_removed = bool(core.attributes_set_in(AT_END, []) and plan.steps_removed)
    except (DamagedError, UnsupportedError) as error:
        _raise_if_from_other_machine(error)
        plan.closing_attrs_removed = True
    if plan.was_open or plan.steps_removed or plan.closing_attrs_removed:
        plan.bytes_removed = _excess_bytes(path, plan.steps_kept)
    if plan.steps_kept == 0 and STEPS_FILE in plan.bytes_removed and not plan.needs_force:
        plan.needs_force = f"no step of {dataset.path} is whole"
    return plan


def repair(path: PathLike, *, dry_run: bool = False, force: bool = False) -> Repair:
    """Cut a dataset back to its last whole step, and close it. No readable step is removed.

    A missing file suggests an unfinished copy, and damage to every step suggests one bad byte that
    they share. In such cases, which `Repair.needs_force` names, nothing is removed without `force`.
    """
    plan = _plan_repair(writable(locate(path)))
    if dry_run:
        return plan
    if plan.needs_force and not force:
        raise DamagedError(f"{plan.needs_force}: restore it from a copy, or force the repair")
    if plan.was_open or plan.steps_removed or plan.bytes_removed:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the attributes set after")  # The plan says so.
            open(plan.path, "a", keep_steps=plan.steps_kept, durable=True, config=False).close()
    return plan
