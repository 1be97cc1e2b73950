"""``adios2.io``."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

from bp5._base.collective import Communicator
from bp5.adios2 import bindings
from bp5.adios2._wrapper import Wrapper
from bp5.adios2.attribute import Attribute
from bp5.adios2.engine import Engine
from bp5.adios2.variable import Variable


class IO(Wrapper[bindings.IO]):
    """Definitions and parameters, from which engines are opened."""

    def __init__(self, impl: bindings.IO, name: str, adiosobj: Any) -> None:
        super().__init__(impl)
        self._name, self._adios = name, adiosobj

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush_all()

    def adios(self) -> Any:
        return self._adios

    def open(self, name: str, mode: bindings.Mode, comm: "Communicator | None" = None) -> Engine:
        return Engine(self.impl.Open(name, mode, comm))

    def open_with_metadata(self, name: str, metadata: bytes) -> Engine:
        return Engine(self.impl.Open(name, metadata))

    def define_variable(
        self,
        name: str,
        content: Any = None,
        shape: Sequence[int] = (),
        start: Sequence[int] = (),
        count: Sequence[int] = (),
        is_constant_dims: bool = False,
    ) -> Variable:
        """`content` gives only the type. Without it, the variable is a string."""
        example = "" if content is None else content
        return Variable(
            self.impl.DefineVariable(name, example, shape, start, count, is_constant_dims)
        )

    def define_derived_variable(self, name: str, expression: str, etype: Any = None) -> NoReturn:
        self.impl.DefineDerivedVariable(name, expression, etype)

    def inquire_variable(self, name: str) -> Variable | None:
        return Variable(found) if (found := self.impl.InquireVariable(name)) else None

    def define_attribute(
        self, name: str, content: Any = None, variable_name: str = "", separator: str = "/"
    ) -> Attribute:
        return Attribute(self.impl, name, content, variable_name, separator)

    def inquire_attribute(
        self, name: str, variable_name: str = "", separator: str = "/"
    ) -> Attribute | None:
        found = self.impl.InquireAttribute(name, variable_name, separator)
        return Attribute._of(found) if found else None

    def available_variables(self) -> dict[str, dict[str, str]]:
        return self.impl.AvailableVariables()

    def available_attributes(
        self, varname: str = "", separator: str = "/"
    ) -> dict[str, dict[str, str]]:
        return self.impl.AvailableAttributes(varname, separator)

    def remove_variable(self, name: str) -> bool:
        return self.impl.RemoveVariable(name)

    def remove_all_variables(self) -> None:
        self.impl.RemoveAllVariables()

    def remove_attribute(self, name: str) -> bool:
        return self.impl.RemoveAttribute(name)

    def remove_all_attributes(self) -> None:
        self.impl.RemoveAllAttributes()

    def set_engine(self, name: str) -> None:
        self.impl.SetEngine(name)

    def engine_type(self) -> str:
        return self.impl.EngineType()

    def add_transport(self, kind: str, parameters: Mapping[str, str] | None = None) -> int:
        return self.impl.AddTransport(kind, parameters)

    def parameters(self) -> dict[str, str]:
        return self.impl.Parameters()

    def set_parameter(self, key: str, value: str) -> None:
        self.impl.SetParameter(key, value)

    def set_parameters(self, parameters: Mapping[str, str]) -> None:
        self.impl.SetParameters(parameters)

    def flush_all(self) -> None:
        self.impl.FlushAll()
