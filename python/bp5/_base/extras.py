"""Packages that load on first use, and say what needs them if they are missing."""

import functools
import importlib
from types import ModuleType


@functools.cache
def load(module: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs the package {module}: {error}") from error
