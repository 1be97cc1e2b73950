"""An object of a series that has children."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar, cast

from bp5.openpmd._errors import ErrorWrongAPIUsage, NoSuchKey
from bp5.openpmd._model.context import Context, WriteContext
from bp5.openpmd._model.node import Node, check_key, made_nodes, set_member

Child = TypeVar("Child", bound=Node)


class Container(Node, Generic[Child]):
    """Children by name. While writing, asking for a new name makes the child."""

    _make: Callable[[Context, str], Child]
    _children: dict[str, Child]
    _hidden: str | None = None

    def __init__(self, context: Context, path: str) -> None:
        Node.__init__(self, context, path)
        set_member(self, "_children", {})

    def _keys(self) -> list[str]:
        stored = self._context.stored
        if stored is None:
            return sorted(self._children)
        return sorted(stored.children_of(self._path) - {self._hidden})

    def _hide(self, path: str) -> None:
        """The other folder of an iteration may lie within this one."""
        if path.startswith(self._path + "/"):
            self._hidden = path[len(self._path) + 1 :].partition("/")[0]

    def _child(self, key: str) -> Child:
        if (child := self._children.get(key)) is None:
            if self._context.stored is None:
                check_key(key)
            elif key not in self._keys():
                raise NoSuchKey(f"{self._path} has no {key!r}, only {self._keys()}")
            child = self._children[key] = self._make(self._context, f"{self._path}/{key}")
        return child

    def __getitem__(self, key: str) -> Child:
        return self._child(key)

    def __delitem__(self, key: str) -> None:
        child = self._children[key]
        if self._context.stored or any(getattr(n, "_is_stored", False) for n in made_nodes(child)):
            raise ErrorWrongAPIUsage(f"{child._path} is stored, and cannot be deleted")
        cast(WriteContext, self._context).note_change()
        del self._children[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def __contains__(self, key: object) -> bool:
        return key in self._keys()

    def keys(self) -> list[str]:
        return self._keys()

    def values(self) -> Iterator[Child]:
        return map(self._child, self._keys())

    def items(self) -> Iterator[tuple[str, Child]]:
        return ((key, self._child(key)) for key in self._keys())

    def get(self, key: str, default: Any = None) -> Any:
        return self._child(key) if key in self else default

    def _ipython_key_completions_(self) -> list[str]:
        return self._keys()

    def _nodes(self) -> Iterable[Node]:
        return self._children.values()

    def children(self) -> Iterator[tuple[str, Node]]:
        return ((key, child) for key, child in self.items() if child is not self)


Mapping.register(Container)
