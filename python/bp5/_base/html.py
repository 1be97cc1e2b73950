"""What Jupyter shows. All text from a file passes through `escape`."""

import html
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from bp5._base.errors import printable

_MOST_ROWS = 200
_LONGEST_CELL = 200


def escape(value: object) -> str:
    text = printable(str(value))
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


def summary(title: str, attrs: Mapping[str, Any], body: str = "") -> str:
    """`body` is HTML, and stands between the title and the attributes."""
    return f"<div><b>{escape(title.strip('<>'))}</b>{body}{attributes_html(attrs)}</div>"
