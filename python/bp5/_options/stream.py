"""The options of a stream's writer."""

import os
from collections.abc import Mapping
from typing import Any, TypedDict

from bp5 import _core
from bp5._base.arguments import choice, integer, seconds


class StreamOptions(TypedDict, total=False):
    readers: int
    queue_limit: int
    queue_full: str
    distribution: str
    reader_timeout: float
    address: str | None
    contact_permissions: int


def stream_options(given: Mapping[str, Any]) -> _core.StreamOptions:
    core = _core.StreamOptions()
    core.address = str(given.get("address") or os.environ.get("BP5_ADDRESS", ""))
    for name, value in given.items():
        match name:
            case "readers" | "queue_limit":
                setattr(core, name, integer(name, value, 0, 2**31))
            case "queue_full":
                core.discards = choice(name, value, ("block", "discard")) == "discard"
            case "distribution":
                known = _core.Distribution.__members__
                core.distribution = known[choice(name, value, known)]
            case "reader_timeout":
                core.reader_timeout = seconds(name, value)
            case "contact_permissions":
                core.contact_permissions = integer(name, value, 0, 0o666)
    return core
