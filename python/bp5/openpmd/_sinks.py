"""Where the steps of a series go: into one dataset, or each into its own. Calls are collective."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

import bp5
from bp5.openpmd import _files
from bp5.openpmd._ledger import differs
from bp5.openpmd._listing import Listing
from bp5.openpmd._names import RESUMED_AT
from bp5.openpmd._pattern import Pattern, hidden
from bp5.openpmd._sources import FileSource, SingleSource


def _changes(attrs: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if differs(value, known.get(name))}


class SingleSink:
    def __init__(
        self, path: Path, comm: Any, options: dict[str, Any], *, append: bool, resume_at: int | None
    ) -> None:
        def look() -> tuple[dict[str, Any], list[int], int | None, bool]:
            if not append or not (path / "md.idx").exists():
                return {}, [], None, False
            with bp5.open(path) as reader:
                if not reader.steps and not reader.closing_attrs:
                    return {}, [], None, False
                source = SingleSource(reader)
                kept = [i for i in source.indices if resume_at is None or i <= resume_at]
                count = len(reader.steps)
                if resume_at is not None:
                    count = max((source.steps_of[i][-1] + 1 for i in kept), default=0)
                attrs = source.root
                if count and attrs.get("/iterationEncoding") == "variableBased":
                    attrs = dict(reader.steps[count - 1].attrs) | attrs
                # Cutting off steps is not enough if a dropped iteration has a copy before the cut.
                hides = resume_at is not None and any(
                    index > resume_at and step < count for index, step in source.first_steps.items()
                )
                return attrs, kept, None if count == len(reader.steps) else count, hides

        self.earlier_attrs, self.earlier_indices, keep_steps, hides = _files.on_root(comm, look)
        extra = {} if keep_steps is None else {"keep_steps": keep_steps}
        self.writer: bp5.Writer = bp5.open(
            path, "a" if append else "w", comm=comm, **options | extra
        )
        self._root: dict[str, Any] = {}
        self._changed: dict[str, Any] = {}
        self._is_cut = keep_steps is not None
        if hides and resume_at is not None:
            self.writer.attrs[RESUMED_AT] = np.uint64(resume_at)

    def begin(self, index: int) -> bp5.StepWriter:
        return self.writer.step()

    def set_root(self, attrs: dict[str, Any]) -> None:
        changed = _changes(attrs, self._root)
        # Readers skip the steps within a run, so a change is repeated in all that follow.
        if self._root:
            self._changed |= changed
        self.writer.attrs.update(changed | self._changed)
        self._root |= changed

    def end(self, index: int, *, committed: bool) -> None:
        """The step is all there is."""

    def stored(self, index: int) -> Listing:
        return SingleSource(bp5.open(self.writer.path)).listing(index)

    def close(self, root: dict[str, Any] | None) -> None:
        try:
            known = self._root or ({} if self._is_cut else self.earlier_attrs)
            self.writer.attrs.update(_changes(root or {}, known))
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

        def look() -> tuple[dict[str, Any], list[int]]:
            self._announcement = _files.announce_writer(pattern)
            members = pattern.members() if append else {}
            for index in reversed(list(members)):
                if resume_at is not None and index > resume_at:
                    _files.remove(members.pop(index))
            return FileSource(pattern, members).root, list(members)

        self.earlier_attrs, self.earlier_indices = _files.on_root(comm, look)
        # The member with the highest index gives the series its root attributes.
        self._last = max(self.earlier_indices, default=-1)
        self._root = self._root_of_last = self.earlier_attrs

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
            if index >= self._last:
                self._last, self._root_of_last = index, self._root
        elif self._announcement:
            shutil.rmtree(hidden(member, "new"), ignore_errors=True)

    def stored(self, index: int) -> Listing:
        return FileSource(self._pattern, self._pattern.members()).listing(index)

    def close(self, root: dict[str, Any] | None) -> None:
        if self._announcement is None:
            return  # Only rank 0 has anything to do.
        with self._announcement as lock:
            Path(lock.name).unlink(missing_ok=True)
            if self._last >= 0 and (late := _changes(root or {}, self._root_of_last)):
                with bp5.open(self._pattern.member(self._last), "a") as writer:
                    writer.attrs.update(late)


Sink = SingleSink | FileSink
