"""What every object of a series has: a path, attributes, and perhaps children."""

import inspect
from collections.abc import Iterable, Iterator
from functools import lru_cache, partialmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from bp5._base.errors import printable
from bp5._base.html import escape
from bp5.openpmd._errors import ErrorNoSuchAttribute, ErrorWrongAPIUsage
from bp5.openpmd._model.context import Context


def stored_form(name: str, value: Any) -> Any:
    """A str, a list of them, or an array of its own."""
    if isinstance(value, bytes):
        value = value.decode()
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list | tuple | np.ndarray) and np.ndim(texts) == 1 and len(texts):
        if all(isinstance(text, str) and "\0" not in text for text in texts):
            return str(value) if isinstance(value, str) else [str(text) for text in texts]
        if any(isinstance(text, str) for text in texts):
            raise ValueError(f"attribute {name!r} mixes text with other values, or holds a NUL")
    array = np.array(value)
    if array.dtype.kind not in "biufc" or array.dtype == np.float16:
        raise TypeError(f"attribute {name!r}: openPMD cannot store the dtype {array.dtype}")
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"attribute {name!r} must be one value, or a flat list that is not empty")
    return array


def _is_text(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "U"


def dtype_of(stored: Any) -> np.dtype[Any]:
    """Of an attribute in its stored form."""
    return np.dtype(str) if isinstance(stored, str | list) else stored.dtype


def plain_form(value: Any) -> Any:
    """Python's own types where they lose nothing, and NumPy scalars otherwise."""
    if not isinstance(value, np.ndarray | np.generic):
        return list(value) if isinstance(value, list) else value
    if value.dtype in (np.float64, np.int64, np.complex128, np.bool_):
        return value.tolist()
    return list(value) if isinstance(value, np.ndarray) and value.ndim else np.asarray(value)[()]


class Standard:
    """An attribute of the standard, as a property. It is stored with exactly its type."""

    def __init__(
        self, name: str, dtype: DTypeLike = str, *, many: bool = False, default: Any = None
    ) -> None:
        self.name, self.dtype, self.many = name, np.dtype(dtype), many
        self.default = None if default is None else self.convert(default)

    def convert(self, value: Any) -> Any:
        if type(value) is float and self.dtype.kind == "f":
            return np.array([value] if self.many else value, self.dtype)
        if self.dtype.kind == "U":
            value = [value] if self.many and isinstance(value, str) else value
            stored = stored_form(self.name, value)
            if not isinstance(stored, list if self.many else str):
                raise TypeError(f"{self.name} must be text, not {value!r}")
            return stored
        array = stored_form(self.name, value)
        if not isinstance(array, np.ndarray) or array.dtype.kind == "c":
            raise TypeError(f"{self.name} must be real, not {value!r}")
        if not self.many and array.size != 1:
            raise ValueError(f"{self.name} must be one number, not {value!r}")
        return array.astype(self.dtype).reshape(-1 if self.many else ())

    def __get__(self, node: "Node | None", owner: type | None = None) -> Any:
        if node is None:
            return self
        if self.name not in node._attrs and self.default is not None and node._context.stored:
            value = self.default
        else:
            value = node.get_attribute(self.name)
        if self.dtype.kind == "U":
            return [value] if self.many and isinstance(value, str) else plain_form(value)
        numbers = np.asarray(value, "f8" if self.dtype.kind == "f" else self.dtype).ravel().tolist()
        return numbers if self.many or len(numbers) > 1 else numbers[0]

    def __set__(self, node: "Node", value: Any) -> None:
        node._store_attribute(self.name, self.convert(value))


class Node:
    """An object with attributes."""

    _standard: ClassVar[dict[str, Standard]] = {}
    _class_defaults: ClassVar[dict[str, Any]] = {}
    _standard_names: ClassVar[set[str]] = set()
    """Those of all classes together."""
    _context: Context
    _path: str
    _own_attrs: dict[str, Any]
    comment = Standard("comment")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        members = [item for base in reversed(cls.__mro__) for item in vars(base).values()]
        cls._standard = {item.name: item for item in members if isinstance(item, Standard)}
        cls._standard_names.update(cls._standard)
        cls._class_defaults = {
            n: s.default for n, s in cls._standard.items() if s.default is not None
        }
        # openPMD-api has ``set_time(t)`` and the like beside its properties.
        for name, item in list(vars(cls).items()):
            is_settable = isinstance(item, Standard) or getattr(item, "fset", None)
            if is_settable and not hasattr(cls, f"set_{name}"):
                setattr(cls, f"set_{name}", partialmethod(Node._set, name))

    def __init__(self, context: Context, path: str) -> None:
        set_member(self, "_context", context)  # Where speed matters, this spares `__setattr__`.
        set_member(self, "_path", path)
        set_member(self, "_own_attrs", {})

    if not TYPE_CHECKING:  # A type checker that saw it would accept any name.

        def __setattr__(self, name: str, value: Any) -> None:
            if name[:1] != "_":
                _check_spelling(type(self), name)
            set_member(self, name, value)

    @property
    def _attrs(self) -> dict[str, Any]:
        stored = self._context.stored
        return self._own_attrs if stored is None else stored.attrs_of(self._path)

    def _defaults(self) -> dict[str, Any]:
        """What is written for the attributes that nobody sets."""
        return self._class_defaults

    def _all_attrs(self) -> dict[str, Any]:
        return self._attrs if self._context.stored else self._defaults() | self._attrs

    @property
    def attributes(self) -> list[str]:
        return sorted(self._all_attrs())

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the attributes, each a str, a list of them, a NumPy scalar or an array."""
        return {
            name: plain_form(value) if isinstance(value, str | list) else np.array(value)[()]
            for name, value in sorted(self._all_attrs().items())
        }

    @property
    def attribute_dtypes(self) -> dict[str, np.dtype[Any]]:
        return {name: dtype_of(value) for name, value in self._all_attrs().items()}

    def contains_attribute(self, name: str) -> bool:
        return name in self._all_attrs()

    def get_attribute(self, name: str) -> Any:
        try:
            return plain_form(self._all_attrs()[name])
        except KeyError:
            raise ErrorNoSuchAttribute(f"{self._path or '/'} has no attribute {name!r}") from None

    def set_attribute(self, name: str, value: Any, datatype: DTypeLike | None = None) -> bool:
        """Returns whether the attribute was there before."""
        check_key(name)
        if standard := self._standard.get(name):
            stored = standard.convert(value)
        else:
            is_as_given = datatype is None or (np.dtype(datatype).kind == "U" and _is_text(value))
            stored = stored_form(name, value if is_as_given else np.array(value, datatype))
        existed = name in self._attrs or name in self._defaults()
        self._store_attribute(name, stored)
        return existed

    def _store_attribute(self, name: str, stored: Any) -> None:
        self._own_attrs[name] = self._context.check_attribute(self._path, name, stored)

    def delete_attribute(self, name: str) -> bool:
        if name not in self._attrs:
            return False
        self._context.check_attribute(self._path, name, self._attrs[name])
        del self._attrs[name]
        return True

    def set_comment(self, comment: str) -> Self:
        return self._set("comment", comment)

    def series_flush(self, options: object = None) -> None:
        self._context.flush()

    iteration_flush = series_flush

    def _set(self, name: str, value: Any) -> Self:
        setattr(self, name, value)
        return self

    @property
    def path(self) -> str:
        """The name in the dataset, such as ``/data/30/meshes/E``. It is empty for a series."""
        return self._path

    @property
    def _title(self) -> str:
        """The path, for the messages of built-in exceptions."""
        return printable(self._path)

    @property
    def has_values(self) -> bool:
        """True for a component and a scalar record, and false for a group."""
        return False

    def children(self) -> Iterator[tuple[str, "Node"]]:
        """What lies directly below, with its path from here."""
        return iter(())

    def walk(self) -> Iterator[tuple[str, "Node"]]:
        """This object and all below it, parents first, with their paths from here.

        The first path is ``""``. A series gives ``/data/30/meshes/E/x`` in every encoding.
        """
        yield "", self
        for name, child in self.children():
            for path, node in child.walk():
                yield f"/{name}{path}", node

    def _nodes(self) -> Iterable["Node"]:
        """The children that have been made."""
        return ()

    def _label(self) -> str:
        return self._path.rpartition("/")[2]

    def _shown_children(self) -> "list[Node]":
        return [child for _, child in self.children()]

    def __repr__(self) -> str:
        return "\n".join(tree_lines(self))

    def _repr_html_(self) -> str:
        return tree_html(self)


set_member = object.__setattr__


@lru_cache(maxsize=1024)
def _check_spelling(kind: type[Node], name: str) -> None:
    """Python would keep a misspelt property on the object, and nothing would be stored."""
    if hasattr(kind, name) or any(name in inspect.get_annotations(base) for base in kind.__mro__):
        return
    from bp5.openpmd._model.spelling import misspelling

    properties: dict[str, str] = {}
    for base in kind.__mro__:
        for member, item in vars(base).items():
            if isinstance(item, Standard):
                properties[item.name] = properties[member] = member
            elif getattr(item, "fset", None):
                properties[member] = member
    if advice := misspelling(name, properties, kind._standard_names):
        raise AttributeError(f"{kind.__name__} has no property {name!r}: {advice}")


def check_key(key: object) -> None:
    if not isinstance(key, str):
        raise TypeError(f"a name must be a str, not {type(key).__name__}")
    if not key or "/" in key or "\0" in key:
        raise ErrorWrongAPIUsage(f"{key!r} is no name: it is empty, or holds a slash or a NUL")


def made_nodes(node: Node) -> list[Node]:
    """`node`, and the objects that have been made below it, parents first."""
    nodes = [node]
    for parent in nodes:
        nodes += parent._nodes()
    return nodes


def tree_lines(node: Node) -> Iterator[str]:
    yield printable(node._label())
    for child in (children := node._shown_children()):
        first, other = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        for number, line in enumerate(tree_lines(child)):
            yield (other if number else first) + line


def tree_html(node: Node, depth: int = 0) -> str:
    children = "".join(tree_html(child, depth + 1) for child in node._shown_children())
    attrs = "".join(f"<div>{escape(n)} = {escape(value)}</div>" for n, value in node.attrs.items())
    if attrs and children:
        attrs = f"<details><summary>attributes</summary>{attrs}</details>"
    return (
        f"<details{' open' if depth < 3 and children else ''}>"
        f'<summary>{escape(node._label())}</summary><div style="margin-left:1.5em">'
        f'<div style="opacity:0.7">{attrs}</div>{children}</div></details>'
    )
