"""``adios2.attribute``."""

from typing import Any, Self

from bp5.adios2 import bindings
from bp5.adios2._wrapper import Wrapper


class Attribute(Wrapper[bindings.Attribute]):
    """Making one defines it in `io`."""

    def __init__(self, io: bindings.IO, name: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(io.DefineAttribute(name, *args, **kwargs))

    @classmethod
    def _of(cls, implementation: bindings.Attribute) -> Self:
        attribute = cls.__new__(cls)
        attribute.impl = implementation
        return attribute

    def name(self) -> str:
        return self.impl.Name()

    def type(self) -> str:
        return self.impl.Type()

    def single_value(self) -> bool:
        return self.impl.SingleValue()

    def data(self) -> Any:
        """A number, or an array."""
        return self.impl.Data()[0] if self.single_value() else self.impl.Data()

    def data_string(self) -> str | list[str]:
        return self.impl.DataString()[0] if self.single_value() else self.impl.DataString()
