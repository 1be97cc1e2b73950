"""What the writers and steps of `bp5.open` and of staging have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, NoReturn, Self

from bp5._base.errors import describe
from bp5._base.location import Location


class AttributeWriter(MutableMapping[str, Any]):
    """Passes attributes to `store`, and shows those that it has accepted.

    It also shows those that `load_earlier` gives, which is called on first use.
    """

    def __init__(
        self,
        store: Callable[[str, Any], None],
        load_earlier: Callable[[], dict[str, Any]] | None = None,
    ) -> None:
        self._store, self._load_earlier = store, load_earlier
        self._values: dict[str, Any] = {}

    def _all(self) -> dict[str, Any]:
        if self._load_earlier is not None:
            self._values, self._load_earlier = dict(self._load_earlier()), None
        return self._values

    def __setitem__(self, name: str, value: Any) -> None:
        values = self._values if self._load_earlier is None else self._all()
        self._store(name, value)
        values[name] = value

    def update(self, other: Any = (), /, **named: Any) -> None:
        """Quicker than the inherited one."""
        for name, value in dict(other, **named).items():
            self[name] = value

    def __delitem__(self, name: str) -> NoReturn:
        raise TypeError(f"BP5 cannot delete an attribute, so {name!r} stays")

    def __getitem__(self, name: str) -> Any:
        return self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return repr(self._all())


class Transaction(ABC):
    """A step. Leaving its ``with`` block commits it, or aborts it after an exception."""

    index: int

    @property
    @abstractmethod
    def ended(self) -> bool: ...

    @abstractmethod
    def _is_writer_closed(self) -> bool: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def abort(self, cause: str) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self.ended:
            return
        if error is None:
            self.commit()
        elif not self._is_writer_closed():
            self.abort(describe(error))

    def __repr__(self) -> str:
        return f"<bp5.{type(self).__name__} {self.index}{' (ended)' if self.ended else ''}>"


def is_clean_exit(error: BaseException | None) -> bool:
    return isinstance(error, SystemExit) and not error.code


def close_after(error: BaseException | None, path: Location, close: Callable[[], object]) -> None:
    """At the end of a ``with`` block. A failure to close must not hide the block's own `error`."""
    try:
        close()
    except Exception as later:
        if error is None:
            raise
        error.add_note(f"Closing {path} failed too: {later}")
