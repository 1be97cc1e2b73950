"""Writes cells as comma-separated values."""

import csv
import sys
from collections.abc import Iterable, Sequence

from bp5.cli._terminal import printable


class CsvWriter:
    """Writes a header before the first rows, and again if the columns change."""

    def __init__(self) -> None:
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._header: list[str] = []

    def write(self, header: list[str], rows: Iterable[Sequence[object]]) -> None:
        if header != self._header:
            self._header = header
            self._writer.writerow(map(printable, header))
        self._writer.writerows(rows)


def axis_names(ndim: int) -> list[str]:
    return [f"i{axis}" for axis in range(ndim)]
