"""What all objects from one `bp5.open` share: the core's reader, until it is closed."""

import os
import weakref
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from bp5 import _core
from bp5._base.arguments import suggestion
from bp5._base.errors import Error, NotADatasetError
from bp5._base.forks import fork_safe_lock
from bp5._base.location import Location, Url
from bp5._base.polling import pauses
from bp5._base.values import encode, lookup_key
from bp5._options.storage import Storage

if TYPE_CHECKING:
    from bp5._read.remote import RemoteFiles

AT_END = 2**62
"""As a step: after all that there are."""
_MOST_SUGGESTIONS = 20
"""For one reader. A program that misses more often probes for names, and must not be slowed."""
_NEIGHBOURS = 200


Fingerprint: TypeAlias = tuple[int, ...]
"""Stands for a step and all before it. docs/format.md specifies it."""


class ReadSettings(NamedTuple):
    threads: int = 0
    verify_all: bool = False
    flatten: bool = True
    """Whether to show all steps as one, if the dataset asks for that."""
    storage: Storage = Storage()
    ranks_on_node: int = 1


class ReadHandle:
    """A pickle holds the path, the settings and a fingerprint, and opens the dataset anew."""

    _is_inherited = False
    """From a parent process, whose connections and locks are of no use here."""
    _misses = 0

    def __init__(
        self,
        path: Location,
        settings: ReadSettings,
        snapshot: bytes = b"",
        earlier: Fingerprint = (),
    ) -> None:
        """`earlier` is of the steps that an earlier opening saw, which must still be there."""
        self.path, self._settings = path, settings
        self._files: RemoteFiles | None = None
        self._core: _core.Reader | None = self._open(snapshot, earlier)
        self.fingerprint: Fingerprint = self._core.fingerprint()
        self._latest: tuple[int, bytes, _core.StoredArray] | None = None
        self._finding = fork_safe_lock()

    def _open(self, snapshot: bytes, earlier: Fingerprint) -> _core.Reader:
        path, settings = self.path, self._settings
        if isinstance(path, Url):
            from bp5._read.remote import RemoteFiles

            self._files = RemoteFiles(path)
            forget_in_children(self)
        name = os.fsencode(path.label if isinstance(path, Url) else path)
        storage, ranks = settings.storage.for_core(), settings.ranks_on_node
        with self._looking():
            core = _core.Reader(name, *settings[:3], snapshot, storage, ranks, self._files)
            if earlier:
                core.require_earlier(name, *earlier)
        return core

    def _looking(self) -> AbstractContextManager[None]:
        return nullcontext() if self._files is None else self._files.looking()

    @property
    def core(self) -> _core.Reader:
        core = self._core
        if core is None:
            if not self._is_inherited:
                raise ValueError(f"the dataset {self.path} is closed")
            core = self._core = self._open(b"", self.fingerprint)
            self._is_inherited = False
        return core

    def find(self, step: int, key: bytes) -> _core.StoredArray | None:
        """Keeps the latest result, so that reading an array in parts decodes its blocks once."""
        core = self.core
        with self._finding:
            if (latest := self._latest) is not None and latest[:2] == (step, key):
                return latest[2]
            latest = self._latest = None  # The old one goes first.
            if (stored := core.find(step, key)) is not None:
                self._latest = step, key, stored
            return stored

    def suggest(self, name: object, steps: Iterable[int]) -> str:
        """The end of a message about a missing variable, from the names in `steps`."""
        self._misses += 1
        if not isinstance(name, str) or self._misses > _MOST_SUGGESTIONS:
            return ""
        try:
            names = sorted(chain.from_iterable(map(self.core.step_names, steps)))
        except (Error, OSError):
            return ""
        at = bisect(names, name)  # Comparing it with very many would take seconds.
        return suggestion(name, names[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS])

    def refresh(self) -> str:
        with self._finding:
            self._latest = None  # A flattened dataset's one step may gain blocks.
            core = self.core
            with self._looking():
                state = core.refresh()
            self.fingerprint = core.fingerprint()
            return state

    @property
    def closed(self) -> bool:
        return self._core is None and not self._is_inherited

    def close(self) -> None:
        """The files close as soon as no thread is reading them."""
        self._is_inherited = False
        self._core = self._latest = self._files = None

    def reopen(self) -> "ReadHandle":
        return ReadHandle(*self.__reduce__()[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadHandle, (self.path, self._settings, b"", self.fingerprint)


_connected_handles: "weakref.WeakSet[ReadHandle]" = weakref.WeakSet()
_left_by_parent: list[object] = []
"""Never freed, since a thread may have been in the middle of changing them."""


def forget_in_children(handle: ReadHandle) -> None:
    """A forked child is to open the dataset anew, since it lacks the connections' threads."""
    _connected_handles.add(handle)


def _forget_parent() -> None:
    for handle in _connected_handles:
        if handle._core is not None:
            _left_by_parent.append(handle._core)
            handle._core, handle._is_inherited = None, True


os.register_at_fork(after_in_child=_forget_parent)


def await_dataset(path: Location, settings: ReadSettings, timeout: float) -> ReadHandle:
    waiting = pauses(timeout, is_remote=isinstance(path, Url))
    while True:
        try:
            return ReadHandle(path, settings)
        except (FileNotFoundError, NotADatasetError) as error:
            if next(waiting, False):
                continue
            from bp5._read.advice import explained

            if better := explained(error, path, timeout):
                raise better from None
            raise


class Attributes(Mapping[str, Any]):
    """The attributes as of one step whose names have a prefix, without that prefix."""

    def __init__(self, dataset: ReadHandle, step: int, prefix: str = "") -> None:
        self._dataset, self._step, self._prefix = dataset, step, prefix

    def __getitem__(self, name: str) -> Any:
        if (key := lookup_key(name)) is not None:
            value = self._dataset.core.attribute(self._step, encode(self._prefix) + key)
            if value is not None:
                return value
        raise KeyError(name)

    def _names(self) -> list[str]:
        return self._dataset.core.attribute_names(self._step, encode(self._prefix))

    def __iter__(self) -> Iterator[str]:
        return (name[len(self._prefix) :] for name in self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __repr__(self) -> str:
        return "<attributes of a closed dataset>" if self._dataset.closed else repr(dict(self))
