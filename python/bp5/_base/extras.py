"""Packages that load on first use, and say what needs them if they are missing."""

import functools
import importlib
import os
from types import ModuleType
from typing import Any

_importing_processes: dict[str, int] = {}


@functools.cache
def load(module: str, purpose: str, extra: str | None = None) -> ModuleType:
    if _importing_processes.setdefault(module, os.getpid()) != os.getpid():
        # Python's lock on the module would never be released.
        raise ImportError(
            f"{purpose} needs the package {module}, which another thread was importing when this"
            " process was forked: import it before forking"
        )
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f"; in a clone of bp5, run: pip install '.[{extra}]'" if extra else ""
        raise ImportError(f"{purpose} needs the package {module}: {error}{advice}") from error
    finally:
        _importing_processes.pop(module, None)


def private_name(module: str, name: str, purpose: str) -> Any:
    """What another library does not promise to keep. Every use of such a name goes through here."""
    library = load(module.partition(".")[0], purpose)
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        release = f"{library.__name__} {getattr(library, '__version__', '')}".rstrip()
        raise ImportError(
            f"{purpose} needs {module}.{name}, which {release} lacks: install an earlier release"
            " of that, or a later one of bp5"
        ) from error
