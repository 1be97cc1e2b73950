"""``adios2.operator``."""

from bp5.adios2 import bindings
from bp5.adios2._wrapper import Wrapper


class Operator(Wrapper[bindings.Operator]):
    """A codec with its parameters."""

    def __init__(self, implementation: bindings.Operator, name: str) -> None:
        super().__init__(implementation)
        self._name = name

    def get_parameters(self) -> dict[str, str]:
        return self.impl.Parameters()

    def set_parameter(self, key: str, value: str) -> None:
        self.impl.SetParameter(key, value)
