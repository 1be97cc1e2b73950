"""Objects that were not found, and ADIOS2's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import bp5


class Null:
    """What an inquiry returns in vain. It is false, and refuses all else."""

    def __init__(self, title: str) -> None:
        self._title = title

    def __bool__(self) -> bool:
        return False

    def __getattr__(self, member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)
        return self._refuse() if member.startswith("_") else self._refuse

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(f"there is no {self._title}")


def unsupported(feature: str) -> NoReturn:
    raise bp5.UnsupportedError(f"bp5.adios2 does not support {feature}")


@contextmanager
def adios2_errors() -> Iterator[None]:
    """ADIOS2 reports every failure of a file or a connection as a `RuntimeError`."""
    try:
        yield
    except (OSError, bp5.Error) as error:
        if isinstance(error, RuntimeError | bp5.UnsupportedError):
            raise
        raise RuntimeError(str(error)) from error
