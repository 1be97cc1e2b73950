"""What bp5 raises where no built-in exception says enough, and how it warns."""

import contextlib
import os
import sys
import warnings
from types import FrameType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def users_frame() -> tuple[FrameType, int]:
    """The nearest frame outside bp5, and its ``stacklevel`` as seen from the caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return frame, level


def printable(text: str) -> str:
    """Replace control, formatting and undecodable characters with Python's escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def describe(error: BaseException) -> str:
    """For another rank."""
    import traceback

    return "".join(traceback.format_exception_only(error)).strip()


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """The warning names the user's line, however deep in bp5 it arises."""
    warnings.warn(printable(message), category, stacklevel=users_frame()[1])


def tell(message: str) -> None:
    """For lost data, where a warning could be filtered away or become a second exception."""
    with contextlib.suppress(OSError, ValueError):
        print(f"bp5: {printable(message)}", file=sys.stderr, flush=True)


class SkippedWarning(RuntimeWarning):
    """A series goes on without an iteration or a step that it cannot read."""

    def __init__(self, what: str, cause: str) -> None:
        super().__init__(what, cause)
        self.what, self.cause = what, cause

    def __str__(self) -> str:
        return printable(f"{self.what} is skipped: {self.cause}")


def warn_skipped(what: str, error: Exception) -> None:
    warnings.warn(SkippedWarning(what, str(error)), stacklevel=users_frame()[1])


class Error(Exception):
    """The base of bp5's own exceptions."""

    def __str__(self) -> str:
        return printable(super().__str__())  # It may hold names from a file.


class DamagedError(Error):
    """Stored bytes are missing or wrong."""


class UnsupportedError(Error):
    """The dataset is valid, but needs something that bp5 lacks."""


class NotADatasetError(Error):
    """The path exists, but holds no dataset."""


class LockedError(Error):
    """Another writer has the dataset open."""


class AbortedError(Error):
    """A collective call has failed on another rank, and so has no effect on any."""


class MismatchError(Error, ValueError):
    """The ranks contradict each other, so the collective call has no effect."""


for _kind in (Error, *Error.__subclasses__()):
    _kind.__module__ = "bp5"  # As tracebacks and pickles are to name them.
