"""The base of the classes that give `bindings` Python's spelling."""

from typing import Generic, TypeVar

_Binding = TypeVar("_Binding")


class Wrapper(Generic[_Binding]):
    def __init__(self, implementation: _Binding) -> None:
        self.impl = implementation

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Wrapper) and self.impl is other.impl

    def __hash__(self) -> int:
        return id(self.impl)
