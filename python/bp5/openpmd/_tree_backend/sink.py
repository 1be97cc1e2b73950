"""Writes a series as HDF5 or JSON, which only one process can do.

So all ranks write each iteration into a hidden BP5 dataset, and rank 0 copies it from there.
"""

import contextlib
import errno
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import bp5
from bp5._base.collective import Team
from bp5._base.draft import Draft
from bp5._base.location import ITERATION, hidden
from bp5._base.patterns import existing, is_file_based, member_path, members_of, padded_like
from bp5.openpmd._bp_backend.flat_attrs import unflatten
from bp5.openpmd._bp_backend.iteration_index import changes
from bp5.openpmd._bp_backend.sources import SingleSource
from bp5.openpmd._model.context import FOLDERS, StoredIteration
from bp5.openpmd._tree_backend import json_editor
from bp5.openpmd._tree_backend.editing import Editor, Entry
from bp5.openpmd._tree_backend.scratch import ScratchStep, entries_of, split
from bp5.openpmd._tree_backend.source import TreeSource

_Fill = Callable[[Editor], None]


def _editor_type(backend: str) -> Callable[[Path, Any], Editor]:
    if backend == "JSON":
        return json_editor.Editor
    from bp5.openpmd._tree_backend import hdf5_editor  # h5py is slow to load.

    return hdf5_editor.Editor


def _require_usual_layout(root: dict[str, Any], path: Path) -> None:
    if (
        str(root.get("basePath", "/data/%T/")).strip("/") != "data/%T"
        or root.get("iterationEncoding") == "variableBased"
        or any(not str(root.get(key, key)).strip("./") for key in FOLDERS)
    ):
        raise bp5.UnsupportedError(f"{path} has a layout that bp5 only reads: convert it first")


class _Files:
    """The files of a series. Only rank 0 has them."""

    def __init__(self, pattern: Path, backend: str, compression: Any) -> None:
        self._pattern, self._backend, self._compression = pattern, backend, compression
        self._open_editor = _editor_type(backend)
        self._padded = pattern
        self._editor: Editor | None = None
        """Of a series in one file."""
        self._bases: dict[int, str] = {}
        """Of its iterations. Another writer may have padded their names."""
        self._members: dict[int, Path] = {}
        self._root: dict[str, Any] = {}
        """What the one file holds, or the member with the highest index."""
        self._source: TreeSource | None = None
        self._draft = Draft(pattern.with_name(ITERATION.sub("%T", pattern.name)))

    def open(
        self, append: bool, resume_at: int | None, root: dict[str, Any]
    ) -> tuple[dict[str, Any], list[int]]:
        """Returns the root attributes and the iterations that are stored and stay."""
        self._draft.path.mkdir()
        for folder in filter(Path.is_dir, existing(self._pattern)):
            raise IsADirectoryError(errno.EISDIR, f"no {self._backend} file", str(folder))
        # Before anything is deleted, this shows whether the options are good.
        self._write_file(self._draft.path / "empty", root, lambda _: None)
        if is_file_based(self._pattern):
            self._open_members(append, resume_at)
            self._root = root | self._root  # Defaults are no reason to change the last member.
        else:
            self._open_single(append, resume_at, root)
        return dict(self._root) if append else {}, sorted(self._bases or self._members)

    def _read_root(self, source: TreeSource) -> None:
        self._root = unflatten(source.root).get("", {})
        _require_usual_layout(self._root, self._pattern)

    def _open_members(self, append: bool, resume_at: int | None) -> None:
        self._members = members_of(self._pattern) if append else {}
        self._padded = padded_like(self._pattern, self._members)
        for index in reversed(list(self._members)):
            if resume_at is not None and index > resume_at:
                self._members.pop(index).unlink()
        if self._members:
            with contextlib.closing(TreeSource(self._pattern, self._backend, probe=True)) as source:
                self._read_root(source)

    def _open_single(self, append: bool, resume_at: int | None, root: dict[str, Any]) -> None:
        if append and self._pattern.exists():
            with contextlib.closing(TreeSource(self._pattern, self._backend, probe=True)) as source:
                self._read_root(source)
                self._bases = {index: source.base_of(index) for index in source.indices}
        else:
            (self._draft.path / "empty").replace(self._pattern)
            self._root = dict(root)
        self._editor = editor = self._open_editor(self._pattern, self._compression)
        for index in list(self._bases):
            if resume_at is not None and index > resume_at:
                editor.remove(self._bases.pop(index))
            else:
                _add_folders(editor, self._bases[index], root | self._root)
        editor.save()

    def _write_file(self, path: Path, root: dict[str, Any], fill: _Fill) -> None:
        with contextlib.closing(self._open_editor(path, self._compression)) as editor:
            editor.require_group("/data")
            fill(editor)
            editor.update_root(root)
            editor.save()

    def _change_member(self, index: int, root: dict[str, Any], fill: _Fill) -> None:
        member = self._members[index].resolve()
        draft = hidden(member, "part")
        try:
            self._write_file(Path(shutil.copy(member, draft)), root, fill)
            draft.replace(member)
        finally:
            draft.unlink(missing_ok=True)

    def put(
        self, index: int, entries: list[Entry], root: dict[str, Any], *, is_update: bool
    ) -> None:
        """An update keeps what a member holds beside its iteration."""
        base = self._bases.get(index, f"/data/{index}")

        def fill(editor: Editor) -> None:
            editor.put_iteration(base, entries)
            _add_folders(editor, base, root)

        self._close_source()
        if self._editor is not None:
            fill(self._editor)
            self._bases[index] = base
            self.update_root(root)
            return
        if is_update:
            self._change_member(index, root, fill)
        else:
            (draft := self._draft.path / "member").unlink(missing_ok=True)
            self._write_file(draft, root, fill)
            member = self._members.get(index) or member_path(self._padded, index)
            self._members[index] = draft.replace(member)
        if index == max(self._members):
            self._root = root

    def update_root(self, root: dict[str, Any]) -> None:
        late = changes(root, self._root)
        if self._editor is not None:
            self._editor.update_root(late)
            self._editor.save()
        elif late and self._members:
            self._change_member(max(self._members), late, lambda _: None)
        self._root |= late

    def stored(self, index: int) -> StoredIteration:
        self._source = self._source or TreeSource(self._pattern, self._backend, probe=False)
        return self._source.stored(index)

    def _close_source(self) -> None:
        if self._source is not None:
            self._source.close()
            self._source = None

    @property
    def folder(self) -> Path:
        """For whatever is not finished. The next writer deletes what a kill leaves there."""
        return self._draft.path

    def close(self) -> None:
        with self._draft:
            self._close_source()
            if self._editor is not None:
                self._editor.close()


def _add_folders(editor: Editor, base: str, root: dict[str, Any]) -> None:
    """Each iteration must have those that the root names, if only empty."""
    for key in FOLDERS:
        editor.require_group(f"{base}/{root[key]}".rstrip("/"))


class TreeSink:
    """A `Sink`."""

    def __init__(
        self,
        pattern: Path,
        backend: str,
        team: Team,
        options: dict[str, Any],
        root: dict[str, Any],
        *,
        append: bool,
        resume_at: int | None,
    ) -> None:
        """A new file has the attributes `root` until its first iteration."""
        if unknown := options.keys() - {"compression", "config"}:
            raise TypeError(f"a series in {backend} takes no option {min(unknown)}")
        self._team, self._root = team, dict[str, Any]()
        self._cleanup = contextlib.ExitStack()

        def prepare() -> tuple[Path, dict[str, Any], list[int]]:
            self._files = _Files(pattern, backend, options.get("compression"))
            self._cleanup.callback(self._files.close)
            return self._files.folder, *self._files.open(append, resume_at, root)

        with contextlib.ExitStack() as on_failure:
            on_failure.push(self._cleanup)
            folder, earlier, self.earlier_indices = team.from_root("opening a series", prepare)
            on_failure.pop_all()
        self._scratch = folder / "iteration.bp"
        self.earlier_attrs = {f"/{name}": value for name, value in earlier.items()}

    def begin(self, index: int) -> bp5.StepWriter:
        self._writer: bp5.Writer = bp5.open(self._scratch, "w", comm=self._team, config=False)
        self._is_update = False
        return cast(bp5.StepWriter, ScratchStep(self._writer.step()))

    def prepare_update(self, index: int) -> None:
        self._is_update = True

    def set_root(self, attrs: dict[str, Any]) -> None:
        self._writer.attrs.update(split(attrs))
        self._root = unflatten(attrs)[""]

    def end(self, index: int, error: BaseException | None) -> None:
        if error is not None:
            self._writer.__exit__(None, error, None)
            return

        def copy() -> None:
            with bp5.open(self._scratch, verify=True, config=False) as reader:
                entries = entries_of(SingleSource(reader).stored(index), f"/data/{index}")
                self._files.put(index, entries, self._root, is_update=self._is_update)

        self._writer.close(wait=True)
        self._team.from_root("storing an iteration", copy)

    def stored(self, index: int) -> StoredIteration:
        return self._files.stored(index)

    def replaced(self, index: int) -> StoredIteration | None:
        with contextlib.suppress(KeyError, FileNotFoundError, bp5.Error):
            return self.stored(index)
        return None

    def close(self, root: dict[str, Any] | None, error: BaseException | None) -> None:
        with self._cleanup:
            if root is not None:
                attrs = unflatten(root)[""]
                self._team.from_root("closing a series", lambda: self._finish(attrs))

    def _finish(self, root: dict[str, Any]) -> None:
        with self._cleanup:  # No rank goes on while the file is still locked.
            self._files.update_root(root)
