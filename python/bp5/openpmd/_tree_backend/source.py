"""Finding the iterations of a series in HDF5 or JSON."""

import errno
import pickle
from collections import deque
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

import bp5
from bp5._base.errors import warn_skipped
from bp5._base.location import Location, has_index
from bp5._base.other_formats import other_format
from bp5._base.patterns import has_dataset, is_file_based, members_of
from bp5._trees.source import is_array
from bp5.openpmd._model.context import Loader, StoredIteration
from bp5.openpmd._tree_backend.files import TreeArray, TreeFile

BACKENDS = {".h5": "HDF5", ".hdf5": "HDF5", ".json": "JSON"}
_MOST_OPEN = 8
_RANGE = ("bp5_min", "bp5_max")
"""A conversion adds these to an array. They would go stale if a changed copy took them over."""


def backend_of(path: Location) -> str | None:
    """``"HDF5"`` or ``"JSON"`` by the ending of a path, and None for BP, whatever its name."""
    backend = BACKENDS.get(path.suffix)
    return None if backend is None or (not is_file_based(path) and has_index(path)) else backend


def converted_backend_of(path: Location) -> str | None:
    """For reading what `bp5.convert` makes. The content decides, as BP may have such a name."""
    if path.suffix not in (".zarr", ".nc", ".nc4") or not has_dataset(path):
        return None
    first = next(iter(members_of(path).values())) if is_file_based(path) else path
    return {"Zarr": "Zarr", "NetCDF-4": "HDF5"}.get(other_format(first) or "")


def root_attrs(path: Location) -> dict[str, Any]:
    """Nothing for what is no such file."""
    if (backend := backend_of(path)) is None or not path.is_file():
        return {}
    file = TreeFile(path, backend)
    try:
        return file.reader.attrs_of(file.reader.root)
    except bp5.Error:
        return {}
    finally:
        file.close()


def _iterations_in(file: TreeFile, root: dict[str, Any]) -> dict[int, str]:
    """The path of each one's group, whose name may be padded."""
    if "openPMD" not in root:
        raise bp5.NotADatasetError(f"{file.path} is no openPMD series")
    above, marker, _ = str(root.get("basePath", "/data/%T/")).partition("%T")
    above = f"/{above.strip('/')}".rstrip("/")
    if (group := file.find(above)) is None:
        return {}
    if not marker or root.get("iterationEncoding") == "variableBased":  # It holds just one.
        return {int(np.ravel(file.reader.attrs_of(group).get("snapshot", 0))[0]): above}
    names = (name for name, child in file.children(group) if not is_array(child))
    return {int(name): f"{above}/{name}" for name in names if name.isdecimal()}


def _beside(file: TreeFile, bases: Collection[str]) -> list[str]:
    """The paths that lie in none of the file's iterations."""
    above = {base[:end] for base in bases for end, part in enumerate(base) if part == "/"}
    groups = ((path, file.find(path)) for path in sorted(above))
    paths = (f"{path}/{name}" for path, group in groups for name, _ in file.children(group))
    return [path for path in paths if path not in above and path not in bases]


class TreeSource:
    """One file with all iterations, or one for each. Every rank reads for itself."""

    def __init__(self, pattern: Location, backend: str, *, probe: bool) -> None:
        """With `probe`, the members of a file-based series are checked now."""
        self.backend = backend
        self._files: dict[int, TreeFile] = {}
        self._bases: dict[int, str] = {}
        self._beside: dict[TreeFile, list[str]] = {}
        self._open: deque[TreeFile] = deque()
        self._root: dict[str, Any] = {}
        if not is_file_based(pattern):
            file = TreeFile(pattern, backend)
            self._bases = _iterations_in(file, self._root_of(file))
            self._files = dict.fromkeys(self._bases, file)
            self._root = self._root_of(file)
            return
        if not (members := members_of(pattern)):
            raise FileNotFoundError(errno.ENOENT, "no file matches", str(pattern))
        self._files = {index: TreeFile(path, backend) for index, path in members.items()}
        for index in members if probe else ():
            try:
                self.base_of(index)
            except (bp5.Error, BlockingIOError) as error:  # HDF5 locks a file that is written.
                del self._files[index]
                warn_skipped(f"iteration {index}", error)

    def _root_of(self, file: TreeFile) -> dict[str, Any]:
        """Few files stay open, however many iterations a script holds on to."""
        if file not in self._open:
            self._open.append(file)
            if len(self._open) > _MOST_OPEN:
                self._open.popleft().close()
        return file.reader.attrs_of(file.reader.root)

    @property
    def indices(self) -> list[int]:
        return sorted(self._files)

    def __contains__(self, index: object) -> bool:
        return index in self._files

    @property
    def root(self) -> dict[str, Any]:
        if not self._root and self._files:
            self._root = self._root_of(self._files[max(self._files)])
        return {f"/{name}": value for name, value in self._root.items()}

    @property
    def seen(self) -> dict[Location, bytes]:
        return {self._files[index].path: pickle.dumps(self._files[index]) for index in self._bases}

    def base_of(self, index: int) -> str:
        if index not in self._bases:
            file = self._files[index]
            if index not in (found := _iterations_in(file, self._root_of(file))):
                raise bp5.DamagedError(f"{file.path} does not hold iteration {index}")
            self._bases[index] = found[index]
        return self._bases[index]

    def stored(self, index: int) -> StoredIteration:
        base, file = self.base_of(index), self._files[index]
        attrs, variables = {"": self._root_of(file)}, dict[str, Loader]()
        for path, node in file.walk(base, file.find(base)):
            attrs[path] = file.reader.attrs_of(node)
            if is_array(node):
                attrs[path] = {n: value for n, value in attrs[path].items() if n not in _RANGE}
                variables[path] = partial(self._arrays, file, path)
        attrs[base].pop("snapshot", None)
        return StoredIteration(attrs, variables)

    def _arrays(self, file: TreeFile, path: str) -> list[Any]:
        if file not in self._open:
            self._root_of(file)
        return [TreeArray(file, path)]

    def beside(self, index: int) -> list[str]:
        """What the iteration's file holds outside all iterations."""
        if (file := self._files[index]) not in self._beside:
            bases = set(_iterations_in(file, self._root_of(file)).values())
            self._beside[file] = _beside(file, bases)
        return self._beside[file]

    def follow(self, wait: bool, timeout: float | None) -> Iterator[int]:
        """Neither format can be read while it is written, so there is nothing to wait for."""
        return iter(self.indices)

    def close(self) -> None:
        for file in {*self._open, *self._files.values()}:
            file.close()
