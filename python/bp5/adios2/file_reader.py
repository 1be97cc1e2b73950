"""``adios2.file_reader``."""

from typing import Any

from bp5.adios2.io import IO
from bp5.adios2.stream import Stream


class FileReader(Stream):
    """All steps at once: ``FileReader(path, comm=None)``, or with an `IO` or metadata first."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        first = arguments[0] if arguments and isinstance(arguments[0], IO | bytes) else None
        self._open_file(first, *arguments[first is not None :], **named)

    def _open_file(self, first: IO | bytes | None, path: Any, comm: Any = None) -> None:
        if isinstance(first, bytes):
            self._open(None, path, first)
        else:
            self._open(first, path, "rra", comm)
