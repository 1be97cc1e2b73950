"""bp5 with its defaults against the fastest peer: writes, reads, series and conversion."""

from collections.abc import Iterator
from pathlib import Path

import race_conversion
import race_reads
import race_series
import race_writes
from harness import Figure, main


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    for part in (race_writes, race_reads, race_series, race_conversion):
        yield from part.benchmark(scratch, rounds)


if __name__ == "__main__":
    main(benchmark)
