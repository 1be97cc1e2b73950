"""The compression libraries load on first use."""

import functools
import importlib
from types import ModuleType


@functools.cache
def load(module: str, codec: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"the {codec} codec needs the package {module}: {error}") from error
