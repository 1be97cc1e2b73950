"""The options of `bp5.open`, and the checks on them."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from bp5 import _core
from bp5._checks import flag, integer, suggestion
from bp5._compression import Compression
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
    compression: Compression
    threads: int | None


def check_names(options: Iterable[str], mode: str) -> None:
    own, other = (ReadOptions, WriteOptions) if mode == "r" else (WriteOptions, ReadOptions)
    for name in options:
        if name in own.__annotations__:
            continue
        if name in other.__annotations__:
            raise TypeError(f"the option {name!r} does not apply to mode {mode!r}")
        raise TypeError(f"unknown option {name!r}{suggestion(name, own.__annotations__)}")


def core_write_options(mode: str, options: Mapping[str, Any]) -> _core.WriteOptions:
    core = _core.WriteOptions()
    core.mode = WRITE_MODES[mode]
    if (subfiles := options.get("subfiles")) is not None:
        core.subfiles = integer("subfiles", subfiles, least=1)
    if (keep_steps := options.get("keep_steps")) is not None:
        if mode != "a":
            raise ValueError(f"keep_steps needs mode 'a', not {mode!r}")
        core.keep_steps = integer("keep_steps", keep_steps)
    if (threads := options.get("threads")) is not None:
        core.threads = integer("threads", threads, 0, 1024)
    for name in ("durable", "checksums", "stats"):
        if name in options:
            setattr(core, name, flag(name, options[name]))
    return core
