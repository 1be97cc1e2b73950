"""Lets a notebook's cell that opens a series for writing run twice."""

import sys
import weakref
from pathlib import Path
from typing import Protocol

from bp5._base.errors import warn


class _Writing(Protocol):
    closed: bool

    def _close_abruptly(self) -> None: ...


_writing: weakref.WeakValueDictionary[Path, _Writing] = weakref.WeakValueDictionary()


def _is_in_ipython() -> bool:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None


def close_earlier_writer(path: Path) -> None:
    if (earlier := _writing.pop(path, None)) is not None and not earlier.closed:
        earlier._close_abruptly()
        warn(f"{path} was still open for writing, and has been closed", UserWarning)


def note_writer(path: Path, series: _Writing) -> None:
    if _is_in_ipython():
        _writing[path] = series
