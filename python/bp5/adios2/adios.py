"""``adios2.adios``."""

from collections.abc import Mapping
from typing import Any

from bp5._base.collective import Communicator
from bp5.adios2 import bindings
from bp5.adios2._wrapper import Wrapper
from bp5.adios2.io import IO
from bp5.adios2.operator import Operator


class Adios(Wrapper[bindings.ADIOS]):
    """What a program starts with. The communicator may also come first."""

    def __init__(self, config_file: Any = None, comm: "Communicator | None" = None) -> None:
        super().__init__(bindings.ADIOS("" if config_file is None else config_file, comm))

    def declare_io(self, name: str) -> IO:
        return IO(self.impl.DeclareIO(name), name, self)

    def at_io(self, name: str) -> IO:
        return IO(self.impl.AtIO(name), name, self)

    def define_operator(
        self, name: str, kind: str, parameters: Mapping[str, str] | None = None
    ) -> Operator:
        return Operator(self.impl.DefineOperator(name, kind, parameters), name)

    def inquire_operator(self, name: str) -> Operator | None:
        return Operator(found, name) if (found := self.impl.InquireOperator(name)) else None

    def remove_io(self, name: str) -> bool:
        return self.impl.RemoveIO(name)

    def remove_all_ios(self) -> None:
        self.impl.RemoveAllIOs()

    def flush_all(self) -> None:
        self.impl.FlushAll()
