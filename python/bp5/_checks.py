"""Checks on arguments, with messages that name them."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a word that may be misspelt."""
    import difflib

    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""


def integer(name: str, value: Any, least: int = -(2**62), most: int = 2**62) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if not least <= number <= most:
        raise ValueError(f"{name} must be at least {least} and at most {most}, not {number}")
    return number


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)
