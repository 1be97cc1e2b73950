"""Writes to the terminal. Text from files can neither act as markup nor control it."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from bp5._base.errors import printable as printable
from bp5._base.remote.source import transfer_watchers

Line: TypeAlias = Sequence[tuple[str, str]]
"""Pieces of printable text, each with the name of a Rich style or ``""``."""

# One very long cell should not push every other row off the screen.
_WIDEST_COLUMN = 72


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], styles: Sequence[str]
) -> Iterator[Line]:
    """Yield the header, then one aligned line per row.

    Rich's own tables wrap or cut cells, which defeats grep, and are slow with thousands of rows.
    """
    body = [[printable(cell) for cell in row] for row in rows]
    widths = [
        min(max(map(_width, cells)), _WIDEST_COLUMN) for cells in zip(header, *body, strict=True)
    ]
    yield [("".join(_pad(header, widths)), "dim")]
    for row in body:
        yield list(zip(_pad(row, widths), styles, strict=False))


def write_lines(lines: Iterable[Line]) -> None:
    """Write to standard output, with styles only if it is a terminal."""
    if not sys.stdout.isatty():
        sys.stdout.writelines("".join(text for text, _ in line) + "\n" for line in lines)
        return

    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for line in lines:
        console.print(Text.assemble(*line))


def _pad(row: Sequence[str], widths: Sequence[int]) -> list[str]:
    """Pad every cell before the last one with content, so that no line ends in spaces."""
    last = max((i for i, cell in enumerate(row) if cell), default=0)
    return [*(row[i] + " " * (widths[i] - _width(row[i])) + "  " for i in range(last)), row[last]]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)

    from rich.cells import cell_len

    return cell_len(text)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float], None] | None]:
    """Gives a function of the work that is done and the work in all, or None for no bar."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.filesize import decimal
    from rich.progress import Progress

    fetched, counting = 0, threading.Lock()

    def note_transfer(size: int) -> None:
        nonlocal fetched
        with counting:
            fetched += size
            bar.update(task, description=f"{title}, {decimal(fetched)} fetched")

    # On the terminal, output goes above the bar. Elsewhere it must not be drawn to standard error.
    console, shares_terminal = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
    with Progress(console=console, transient=True, redirect_stdout=shares_terminal) as bar:
        task = bar.add_task(title, total=None)
        transfer_watchers.append(note_transfer)
        try:
            yield lambda done, total: bar.update(task, completed=done, total=total)
        finally:
            transfer_watchers.remove(note_transfer)
