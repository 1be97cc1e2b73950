"""Checks on arguments, with messages that name them."""

import math
import operator
import os
import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

BOOLEAN_WORDS = dict.fromkeys(("0", "off", "false", "no"), False)
BOOLEAN_WORDS |= dict.fromkeys(("1", "on", "true", "yes"), True)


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


def positive(name: str, value: object, most: float = math.inf) -> None:
    """Raises unless it is a finite number above 0."""
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < float(value) < math.inf or float(value) > most:
        raise ValueError(f"{name} cannot be {value}")


def seconds(name: str, value: Any) -> float:
    """It may be infinite."""
    if not float(value) >= 0:
        raise ValueError(f"{name} cannot be {value} seconds")
    return float(value)


def byte_count(name: str, value: Any, least: int = 0, most: int = 2**62) -> int:
    """A number of bytes, or a text such as ``"4MB"``. As in ADIOS2, a kB is 1024 bytes."""
    if isinstance(value, str):
        parts = re.fullmatch(r"(\d+(?:\.\d*)?)\s*(?:([kmgt])i?)?b?", value.strip().lower())
        if parts is None:
            raise ValueError(f"{name} must be a size such as 4096 or '4MB', not {value!r}")
        value = int(float(parts[1]) * 1024 ** " kmgt".index(parts[2] or " "))
    return integer(name, value, least, most)


def choice(name: str, value: object, known: Iterable[str]) -> str:
    """The one of `known` that `value` spells, in any letter case."""
    spellings = {word.lower(): word for word in known}
    if not isinstance(value, str):
        raise TypeError(f"{name} must be one of {', '.join(spellings.values())}, not {value!r}")
    if value.lower() not in spellings:
        words, hint = ", ".join(spellings.values()), suggestion(value, spellings.values())
        raise ValueError(f"{name} must be one of {words}, not {value!r}{hint}")
    return spellings[value.lower()]


def switch(variable: str) -> bool:
    """Whether an environment variable is on."""
    return BOOLEAN_WORDS[choice(variable, os.environ.get(variable) or "0", BOOLEAN_WORDS)]
