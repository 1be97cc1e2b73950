"""Turns failures into one line on standard error and a non-zero exit status."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import bp5
from bp5._base.location import is_dataset
from bp5.cli._terminal import printable


class CommandError(Exception):
    """A request that a command cannot meet. The message is for the user."""


# What bad input or a bad environment raises. Anything else is a bug and keeps its traceback.
_EXPECTED = (CommandError, bp5.Error, OSError, ValueError, LookupError, ImportError, MemoryError)


@contextmanager
def one_line_errors(status: int = 1) -> Iterator[None]:
    """An expected failure ends the process with `status`, and without a traceback."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None
    except BrokenPipeError:
        _flush_or_discard()
        raise SystemExit(128 + signal.SIGPIPE) from None  # As other tools do under `| head`.
    except _EXPECTED as error:
        _flush_or_discard()
        message = describe_error(error) + _path_advice(error)
        print(f"bp5: error: {printable(message)}", file=sys.stderr)
        raise SystemExit(status) from None


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])  # str(error) would add quotes.
    return str(error) or type(error).__name__


def _path_advice(error: Exception) -> str:
    """For a local path that does not exist: the folder that is missing, or a similar dataset."""
    plain = os.strerror(errno.ENOENT)
    if not isinstance(error, FileNotFoundError) or not str(error.strerror).startswith(plain):
        return ""
    if not error.filename or "://" in str(error.filename):
        return ""
    import difflib

    path = Path(str(error.filename))
    with suppress(OSError):
        if not path.parent.exists():
            return f"; there is no folder {path.parent}"
        # By name first, since a look into each of many folders is slow.
        for name in difflib.get_close_matches(path.name, os.listdir(path.parent)):
            if name != path.name and is_dataset(path.parent / name):
                return f"; did you mean {name!r}?"
    return ""


def _flush_or_discard() -> None:
    """Empty standard output now, since Python reports a flush that fails at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
