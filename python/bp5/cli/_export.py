"""Writes NumPy values as strict JSON, or as comma-separated values."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bp5.cli._terminal import printable

_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_json(document: Mapping[str, object]) -> None:
    """Write one line of ASCII to standard output."""
    sys.stdout.write(json.dumps(_plain(document), allow_nan=False) + "\n")


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, complex | np.complexfloating):
        return [_real(value.real), _real(value.imag)]
    if isinstance(value, float | np.floating):
        return _real(value)
    return _plain(value.item()) if isinstance(value, np.generic) else value


def _real(value: float | np.floating) -> float | str:
    """JSON lacks NaN and infinity. These strings are parsed by Python and by JavaScript."""
    if math.isfinite(value):
        return float(value)
    if np.isfinite(value):
        return str(value)  # A long double beyond the range of a double.
    return "NaN" if np.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def csv_text(text: str) -> str:
    """A printable name or string, with an apostrophe before what a spreadsheet would evaluate."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


class CsvWriter:
    """Writes a header before the first rows, and again if the columns change."""

    def __init__(self) -> None:
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._header: list[str] = []

    def write(self, header: list[str], rows: Iterable[Sequence[object]]) -> None:
        if header != self._header:
            self._header = header
            self._writer.writerow(csv_text(printable(name)) for name in header)
        self._writer.writerows(rows)


def axis_names(ndim: int) -> list[str]:
    return [f"i{axis}" for axis in range(ndim)]
