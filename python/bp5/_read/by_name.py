"""What a reader and a step have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar, overload

T = TypeVar("T")
Default = TypeVar("Default")


class ByName(Mapping[str, T]):
    """Variables by name. Only indexing pays for advice about one that is missing."""

    @abstractmethod
    def _find(self, name: Any) -> T: ...

    @abstractmethod
    def _advice(self, name: object) -> str: ...

    def __getitem__(self, name: str) -> T:
        try:
            return self._find(name)
        except KeyError as error:
            error.args = (f"{error.args[0]}{self._advice(name)}",)
            raise

    @overload
    def get(self, key: str) -> T | None: ...
    @overload
    def get(self, key: str, default: T | Default) -> T | Default: ...
    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self._find(key)
        except KeyError:
            return default

    def __contains__(self, name: Any) -> bool:
        return self.get(name) is not None
