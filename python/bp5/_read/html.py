"""What Jupyter shows. All text from a file passes through `escape`."""

import html
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from bp5._read.array import Array
from bp5._read.array_base import LazyArray, type_name

if TYPE_CHECKING:
    from bp5._read.reader import Reader

_MOST_ROWS = 200
_LONGEST_CELL = 200


def escape(value: object) -> str:
    text = str(value).encode(errors="backslashreplace").decode()
    return html.escape(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…")


def table(header: Iterable[str], rows: Iterable[Iterable[object]], count: int) -> str:
    """`count` is the number of rows, of which only the first are made."""

    def line(tag: str, cells: Iterable[object]) -> str:
        inner = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{inner}</tr>"

    lines = [line("td", row) for row in islice(rows, _MOST_ROWS)]
    if count > _MOST_ROWS:
        lines.append(line("td", [f"and {count - _MOST_ROWS} more"]))
    return f"<table><thead>{line('th', header)}</thead><tbody>{''.join(lines)}</tbody></table>"


def attributes_html(attrs: Mapping[str, Any]) -> str:
    if not (count := len(attrs)):
        return ""
    rows = table(["Attribute", "Value"], attrs.items(), count)
    return f"<details><summary>Attributes ({count})</summary>{rows}</details>"


def _values_of(array: Array) -> object:
    if array.kind == "scalar":
        return array[()]
    if (pair := array.minmax) is None:
        return ""
    return " to ".join(f"{n:.6g}" if isinstance(n, np.floating) else str(n) for n in pair)


def step_html(title: str, arrays: Mapping[str, Array], attrs: Mapping[str, Any]) -> str:
    rows = (
        (a.name, type_name(a), a.shape or a.kind, _values_of(a))
        for a in map(arrays.__getitem__, sorted(arrays))
    )
    variables = table(["Variable", "Type", "Shape", "Values"], rows, len(arrays))
    return f"<div><b>{escape(title.strip('<>'))}</b>{variables}{attributes_html(attrs)}</div>"


class _Latest(Mapping[str, Array]):
    """Each variable as in the last step that holds it."""

    def __init__(self, reader: "Reader") -> None:
        self._steps, self._names = reader.steps, list(reader)

    def __getitem__(self, name: str) -> Array:
        return next(step[name] for step in reversed(self._steps) if name in step)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def reader_html(reader: "Reader") -> str:
    title = f"{reader.path.name}: {len(reader.steps)} steps, each variable as last written"
    return step_html(title, _Latest(reader), reader.attrs)


def array_html(array: LazyArray) -> str:
    return f"<div><b>{escape(repr(array).strip('<>'))}</b>{attributes_html(array.attrs)}</div>"
