"""Reads profiling.json, as bp5 or ADIOS2 writes it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bp5.cli._errors import CommandError

# Those of ADIOS2's timers that do not contain each other, for BP5 and for BP4.
_ADIOS2_TIMERS = {
    "copying": ("PP", "buffering"),
    "closing the step": ("ES_CloseTS", "ES_close"),
    "waiting": ("BS_WaitOnAsync", "DC_WaitOnAsync1", "DC_WaitOnAsync2", "aggregation"),
    "metadata": ("ES_MDAgg", "ES_meta1", "ES_meta2", "meta_sort_merge"),
    "writing": ("ES_WriteData", "ES_AWD", "PDW"),
}


@dataclass
class RankProfile:
    rank: int
    seconds: dict[str, float]
    bytes: int
    opens: int
    writes: int | None
    write_sizes: dict[str, int] = field(default_factory=dict)

    @property
    def busy_seconds(self) -> float:
        return sum(seconds for name, seconds in self.seconds.items() if name != "waiting")


def load_profiles(file: Path) -> list[RankProfile]:
    try:
        # ADIOS2 leaves a comma before some closing braces.
        content = json.loads(re.sub(r",\s*}", "}", file.read_text(encoding="utf-8")))
        if isinstance(content, list):
            ranks = [_from_adios2(entry) for entry in content]
        else:
            ranks = [RankProfile(**entry) for entry in content["ranks"]]
        # Fails here, with the file's name, if there are no ranks or a figure is no number.
        max(rank.busy_seconds + rank.bytes + rank.opens for rank in ranks)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise CommandError(f"{file} is no profile of bp5 or ADIOS2: {error}") from None
    return ranks


def _from_adios2(entry: dict[str, Any]) -> RankProfile:
    def microseconds(table: dict[str, Any], name: str) -> float:
        return float(table.get(f"{name}_mus", table.get(name, {}).get("mus", 0)))

    files = [table for name, table in entry.items() if name.startswith("transport_")]
    seconds = {
        activity: sum(microseconds(entry, timer) for timer in timers) / 1e6
        for activity, timers in _ADIOS2_TIMERS.items()
    }
    seconds["writing"] = seconds["writing"] or sum(microseconds(f, "write") for f in files) / 1e6
    calls = [file["write"]["nCalls"] for file in files if "write" in file]
    written = entry.get("bytes") or sum(file.get("wbytes", 0) for file in files)
    writes = None if "buffering_mus" in entry and not calls else sum(calls)
    return RankProfile(entry["rank"], seconds, written, len(files), writes)
