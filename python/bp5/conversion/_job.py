"""What a conversion is asked to do, and what it has to tell."""

import errno
import operator
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import bp5
from bp5._base.block_array import BlockArray
from bp5._base.collective import Team
from bp5._base.location import Location

T = TypeVar("T")

_LEAST_MEMORY = 2**20


@dataclass(frozen=True)
class Report:
    """The result of `bp5.convert` or `bp5.reorganize`."""

    target: Location
    format: str
    steps: list[int]
    """The numbers of the source's steps that were converted, or of its iterations."""
    bytes_copied: int
    renamed: dict[str, str]
    """The paths of the variables whose name the target cannot hold."""
    findings: list[bp5.Finding]
    """Faults of the source, and whatever the target holds only in part."""

    @property
    def inconsistencies(self) -> list[bp5.Finding]:
        """The findings that are more than remarks."""
        return [finding for finding in self.findings if finding.severity != "remark"]


@dataclass
class Job:
    """The options, and one rank's account of the work."""

    team: Team
    steps: Any
    patterns: Iterable[str] | None
    compression: Any
    memory: int
    progress: Callable[[float, float], None] | None
    chunks: Sequence[int] | None = None
    follow: bool = False
    timeout: float | None = None

    target: Location | None = None
    """Where the work is being written."""
    converted: list[int] = field(default_factory=list)
    bytes_copied: int = 0
    renamed: dict[str, str] = field(default_factory=dict)
    findings: dict[bp5.Finding, None] = field(default_factory=dict)
    has_match: bool = False
    has_used_chunks: bool = False
    steps_done: float = 0
    steps_known: int = 0

    def __post_init__(self) -> None:
        if operator.index(self.memory) < _LEAST_MEMORY:
            raise ValueError(f"the memory must be at least 1 MiB, not {self.memory} bytes")
        if self.patterns is not None:
            self.patterns = [self.patterns] if isinstance(self.patterns, str) else [*self.patterns]

    @property
    def largest_piece(self) -> int:
        """Two pieces are in flight, and a library may copy each once."""
        return self.memory // 4

    def wants(self, *names: str) -> bool:
        """Whether a variable, which goes by any of `names`, is chosen."""
        is_chosen = self.patterns is None or any(
            name == pattern or fnmatchcase(name, pattern)
            for name in names
            for pattern in self.patterns
        )
        self.has_match |= is_chosen
        return is_chosen

    def require_room(self, size: float) -> None:
        """Raises if `size` more bytes of values cannot fit. With compression nobody can tell."""
        if isinstance(self.target, Path) and self.compression in (None, False, "none"):
            free = shutil.disk_usage(self.target.parent).free
            if size > free:
                lack = f"the values take {size / 2**30:,.1f} GiB, and {free / 2**30:,.1f} are free"
                advice = "choose steps or variables, or compress"
                raise OSError(errno.ENOSPC, f"{lack}: {advice}", self.target.name)

    def from_root(self, items: Iterator[T]) -> Iterator[T]:
        """What rank 0 finds as it goes through a source that may be live. Collective."""
        fetch = partial(next, items, None)
        while (item := self.team.from_root("awaiting the source", fetch, aborts=True)) is not None:
            yield item

    def remark(self, message: str, variable: str | None = None) -> None:
        self.findings[bp5.Finding("remark", message, None, variable)] = None

    def check(self, array: BlockArray) -> bool:
        """Note how an array's blocks are inconsistent, and return whether they leave gaps."""
        findings: Iterable[bp5.Finding] = array.check() if array.kind == "global" else ()
        self.findings.update((f, None) for f in findings if not f.missing_cells)
        return any(finding.missing_cells for finding in findings)

    def advance(self, steps: float) -> None:
        self.steps_done += steps
        if self.progress is not None:
            self.progress(self.steps_done, max(self.steps_done, self.steps_known))
