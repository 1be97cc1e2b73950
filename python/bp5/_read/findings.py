"""What a check can find."""

from dataclasses import dataclass, field
from typing import Literal

from bp5 import _core
from bp5._base.errors import printable


@dataclass(frozen=True)
class Finding:
    """One thing that a check has found, with its step and variable if it has such."""

    severity: Literal["damage", "inconsistency", "remark"]
    message: str
    step: int | None = None
    variable: str | None = None
    missing_cells: int = field(default=0, compare=False)
    """For the remark on gaps: how many cells are in no block, at least."""

    def __str__(self) -> str:
        return printable(f"{self.severity}: {self.message}")


def check_blocks(stored: _core.StoredArray) -> list[Finding]:
    """How the blocks fit the shape and each other, from the metadata alone."""
    outside, overlap, missing_cells = stored.consistency()
    faults = []
    if stored.writers_disagree:
        faults.append("its writers disagree on the shape")
    if outside is not None:
        faults.append(f"block {outside} leaves the shape {stored.shape}")
    if overlap is not None:
        faults.append(f"blocks {overlap[0]} and {overlap[1]} overlap")
    title, place = f"variable {stored.name!r} of step {stored.step}", (stored.step, stored.name)
    findings = [Finding("inconsistency", f"{title}: {fault}", *place) for fault in faults]
    if missing_cells:
        count = f"at least {missing_cells}" if faults else missing_cells
        message = f"{title} has gaps: {count} cells are in no block"
        findings.append(Finding("remark", message, *place, missing_cells))
    return findings
