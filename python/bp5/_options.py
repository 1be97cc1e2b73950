"""The options of `bp5.open`, and the checks on them."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from bp5 import _core
from bp5._step_filter import StepChoice

WRITE_MODES = {
    "w": _core.WriteMode.REPLACE,
    "x": _core.WriteMode.CREATE,
    "a": _core.WriteMode.APPEND,
}


class ReadOptions(TypedDict, total=False):
    steps: StepChoice | None
    threads: int | None
    verify: bool
    timeout: float | None


class WriteOptions(TypedDict, total=False):
    subfiles: int | None
    keep_steps: int | None
    durable: bool
    checksums: bool
    stats: bool


def check_names(options: Iterable[str], mode: str) -> None:
    own, other = (ReadOptions, WriteOptions) if mode == "r" else (WriteOptions, ReadOptions)
    for name in options:
        if name in own.__annotations__:
            continue
        if name in other.__annotations__:
            raise TypeError(f"the option {name!r} does not apply to mode {mode!r}")
        raise TypeError(f"unknown option {name!r}{suggestion(name, own.__annotations__)}")


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a word that may be misspelt."""
    import difflib

    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""


def integer(name: str, value: Any, least: int = -(2**62)) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if not least <= number <= 2**62:
        raise ValueError(f"{name} must be at least {least} and at most 2**62, not {number}")
    return number


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def core_write_options(mode: str, options: Mapping[str, Any]) -> _core.WriteOptions:
    core = _core.WriteOptions()
    core.mode = WRITE_MODES[mode]
    if (subfiles := options.get("subfiles")) is not None:
        core.subfiles = integer("subfiles", subfiles, least=1)
    if (keep_steps := options.get("keep_steps")) is not None:
        if mode != "a":
            raise ValueError(f"keep_steps needs mode 'a', not {mode!r}")
        core.keep_steps = integer("keep_steps", keep_steps)
    for name in ("durable", "checksums", "stats"):
        if name in options:
            setattr(core, name, flag(name, options[name]))
    return core
