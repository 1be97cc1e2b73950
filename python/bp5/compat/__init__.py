"""Makes ``import adios2`` and ``import openpmd_api`` give bp5's modules, on request."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

__all__ = ["install", "load_ipython_extension"]

_OWN = {"adios2": "bp5.adios2", "openpmd_api": "bp5.openpmd"}


def _own_name(name: str) -> str | None:
    package, dot, rest = name.partition(".")
    return _OWN[package] + dot + rest if package in _OWN else None


class _Redirection:
    """A finder and a loader. A module has both names, and exists once."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if (own := _own_name(name)) is None or (spec := find_spec(own)) is None:
            return None
        return ModuleSpec(name, self, origin=spec.origin, loader_state=own)  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)


_REDIRECTION = _Redirection()


def install() -> None:
    """Redirect later imports in this process. It refuses if a real package is already loaded."""
    for name, own in _OWN.items():
        if (loaded := sys.modules.get(name)) is not None and loaded.__name__ != own:
            raise RuntimeError(f"the real {name} is already loaded: install bp5.compat before it")
    if _REDIRECTION not in sys.meta_path:
        sys.meta_path.insert(0, _REDIRECTION)


def load_ipython_extension(_shell: object) -> None:
    """For ``%load_ext bp5.compat``."""
    install()
