"""The object that a program starts with."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bp5._base.arguments import choice
from bp5._base.collective import Communicator
from bp5._options.adios2_config import IoConfig, parse_ios
from bp5.adios2.bindings._errors import Null, adios2_errors
from bp5.adios2.bindings._io import IO
from bp5.adios2.bindings._operator import Operator


class ADIOS:
    def __init__(self, configFile: Any = "", comm: "Communicator | None" = None) -> None:
        """The communicator may also come first."""
        if not isinstance(configFile, str | os.PathLike):
            configFile, comm = "", configFile
        self._comm, self._config = comm, _read_config(Path(configFile)) if configFile else {}
        self._ios: dict[str, IO] = {}
        self._operators: dict[str, Operator] = {}

    def DeclareIO(self, name: str) -> IO:
        if name in self._ios:
            raise ValueError(f"the IO {name!r} is already declared")
        self._ios[name] = IO(name, self._comm, self._config.get(name, IoConfig("", {})))
        return self._ios[name]

    def AtIO(self, name: str) -> IO:
        if name not in self._ios:
            raise ValueError(f"the IO {name!r} is not declared")
        return self._ios[name]

    def RemoveIO(self, name: str) -> bool:
        return self._ios.pop(name, None) is not None

    def RemoveAllIOs(self) -> None:
        self._ios.clear()

    def FlushAll(self) -> None:
        for io in self._ios.values():
            io.FlushAll()

    def DefineOperator(
        self, name: str, kind: str, parameters: Mapping[str, str] | None = None
    ) -> Operator:
        if name in self._operators:
            raise ValueError(f"the operator {name!r} is already defined")
        self._operators[name] = Operator(kind, parameters or {})
        return self._operators[name]

    def InquireOperator(self, name: str) -> Any:
        """An `Operator`, or an object that is false."""
        return self._operators.get(name) or Null(f"operator {name!r}")


def _read_config(path: Path) -> dict[str, IoConfig]:
    suffix = choice("the suffix of configFile", path.suffix, (".xml", ".yaml", ".yml"))
    with adios2_errors():
        content = path.read_bytes()
    try:
        return parse_ios(content, suffix)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
