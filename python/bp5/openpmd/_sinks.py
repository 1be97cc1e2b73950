"""Where the steps of a series go: into one dataset, or each into its own. All calls are collective."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

import bp5
from bp5.openpmd import _files
from bp5.openpmd._listing import Listing
from bp5.openpmd._names import RESUMED_AT
from bp5.openpmd._pattern import Pattern, hidden
from bp5.openpmd._sources import FileSource, SingleSource


def _differs(value: Any, other: Any) -> bool:
    return value is not other and not (
        np.shape(value) == np.shape(other) and np.all(value == other)
    )


class SingleSink:
    def __init__(
        self, path: Path, comm: Any, options: dict[str, Any], *, append: bool, resume_at: int | None
    ) -> None:
        def look() -> tuple[dict[str, Any], list[int], int | None]:
            if not append or not path.exists():
                return {}, [], None
            with bp5.open(path) as reader:
                source, keep_steps = SingleSource(reader), None
                kept = [i for i in source.indices if resume_at is None or i <= resume_at]
                if resume_at is not None:
                    keep_steps = max((source.steps_of[i][-1] + 1 for i in kept), default=0)
                if keep_steps == 0 or not reader.steps:
                    return source.root, kept, keep_steps
                last = reader.steps[-1 if keep_steps is None else keep_steps - 1]
                shares_names = source.root.get("/iterationEncoding") == "variableBased"
                return (dict(last.attrs) if shares_names else {}) | source.root, kept, keep_steps

        self.earlier_attrs, self.earlier_indices, keep_steps = _files.on_root(comm, look)
        extra = {"keep_steps": keep_steps} if append else {}
        self.writer: bp5.Writer = bp5.open(
            path, "a" if append else "w", comm=comm, **options, **extra
        )
        self._root: dict[str, Any] = {}
        if resume_at is not None:
            self.writer.attrs[RESUMED_AT] = np.uint64(resume_at)

    def begin(self, index: int) -> bp5.StepWriter:
        return self.writer.step()

    def set_root(self, attrs: dict[str, Any]) -> None:
        changed = {
            name: value for name, value in attrs.items() if _differs(value, self._root.get(name))
        }
        self.writer.attrs.update(changed)
        self._root |= changed

    def end(self, index: int, *, committed: bool) -> None:
        """The step is all there is."""

    def stored(self, index: int) -> Listing:
        return SingleSource(bp5.open(self.writer.path)).listing(index)

    def close(self, root: dict[str, Any] | None) -> None:
        try:
            self.set_root(root or {})
        finally:
            self.writer.close()


class FileSink:
    """A member is written under a hidden name, and takes its place when it is whole."""

    writer: bp5.Writer

    def __init__(
        self,
        pattern: Pattern,
        comm: Any,
        options: dict[str, Any],
        *,
        append: bool,
        resume_at: int | None,
    ) -> None:
        self._pattern, self._comm, self._options = pattern, comm, options
        self._announcement = None
        self._last: int | None = None
        self._root: dict[str, Any] = {}

        def look() -> tuple[dict[str, Any], list[int]]:
            self._announcement = _files.announce_writer(pattern)
            members = pattern.members() if append else {}
            for index in reversed(list(members)):
                if resume_at is not None and index > resume_at:
                    _files.remove(members.pop(index))
            return FileSource(pattern, members).root, list(members)

        self.earlier_attrs, self.earlier_indices = _files.on_root(comm, look)

    def begin(self, index: int) -> bp5.StepWriter:
        member = self._pattern.member(index)

        def clear() -> None:
            _files.require_replaceable(member)
            shutil.rmtree(hidden(member, "new"), ignore_errors=True)

        _files.on_root(self._comm, clear)
        self.writer = bp5.open(hidden(member, "new"), "w", comm=self._comm, **self._options)
        return self.writer.step()

    def set_root(self, attrs: dict[str, Any]) -> None:
        self.writer.attrs.update(attrs)
        self._root = attrs

    def end(self, index: int, *, committed: bool) -> None:
        self.writer.close()
        member, durable = self._pattern.member(index), self._options.get("durable", False)
        if committed:
            _files.on_root(self._comm, lambda: _files.publish(member, durable=durable))
            self._last = index
        elif self._announcement:
            shutil.rmtree(hidden(member, "new"), ignore_errors=True)

    def stored(self, index: int) -> Listing:
        return FileSource(self._pattern, self._pattern.members()).listing(index)

    def close(self, root: dict[str, Any] | None) -> None:
        if self._announcement is None:
            return  # Only rank 0 has anything to do.
        with self._announcement as lock:
            Path(lock.name).unlink(missing_ok=True)
            late = {
                name: value
                for name, value in (root or {}).items()
                if _differs(value, self._root.get(name))
            }
            if late and self._last is not None:
                with bp5.open(self._pattern.member(self._last), "a") as writer:
                    writer.attrs.update(late)


Sink = SingleSink | FileSink
