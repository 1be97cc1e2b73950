"""Finds where the values of an HDF5 dataset lie: in chunks, behind filters, or in other files."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]

from bp5._base.boxes import Box, shape_of
from bp5._trees.source import chunk_box, is_sparse

_MOST_NESTING = 8


def missing_filters(dataset: Any) -> list[str]:
    """Loads hdf5plugin if it is needed and installed."""
    creation = dataset.id.get_create_plist()
    filters = map(creation.get_filter, range(creation.get_nfilters()))
    missing = [(code, name) for code, _, _, name in filters if not h5py.h5z.filter_avail(code)]
    if missing and "hdf5plugin" not in sys.modules:
        with suppress(ImportError):
            import_module("hdf5plugin")
    return [
        f"{code} ({name.decode(errors='replace').partition(';')[0]})" if name else str(code)
        for code, name in missing
        if not h5py.h5z.filter_avail(code)
    ]


def written_boxes(dataset: Any) -> list[Box] | None:
    """As `StoredArray.written`."""
    shape, chunks = dataset.shape, dataset.chunks
    if dataset.is_virtual:
        try:
            bounds = {source.vspace.get_select_bounds() for source in dataset.virtual_sources()}
        except (RuntimeError, ValueError):  # A mapping without an end has no bounds.
            return None
        corners = sorted(filter(None, bounds))
        boxes = [tuple(slice(a, b + 1) for a, b in zip(*c, strict=True)) for c in corners]
        # Mappings with a stride interleave, and their boxes overlap.
        return boxes if 2 * sum(map(_cells, boxes)) <= dataset.size else None
    if chunks is None:
        return None if dataset.external or dataset.id.get_storage_size() else []
    if not is_sparse(count := dataset.id.get_num_chunks(), chunks, shape):
        return None
    starts: list[tuple[int, ...]] = []
    if hasattr(dataset.id, "chunk_iter"):
        dataset.id.chunk_iter(lambda chunk: starts.append(chunk.chunk_offset))
    else:
        starts = [dataset.id.get_chunk_info(n).chunk_offset for n in range(count)]
    return [chunk_box(start, chunks, shape) for start in sorted(starts)]


def _cells(box: Box) -> int:
    return math.prod(shape_of(box))


def _folder_of(dataset: Any) -> Path:
    return Path(dataset.file.filename).parent


def external_prefix(dataset: Any) -> bytes | None:
    """HDF5 looks for raw files only in the working directory, but mostly they lie beside it."""
    names = [name for name, _, _ in dataset.external]
    if "HDF5_EXTFILE_PREFIX" in os.environ or all(map(os.path.exists, names)):
        return None
    return os.fsencode(_folder_of(dataset))


def lack_of(dataset: Any, depth: int = 0) -> str | None:
    """What is missing among the other files that hold its values. HDF5 would make those up."""
    if not dataset.is_virtual:
        return _lack_of_raw_files(dataset) if dataset.external else None
    if depth > _MOST_NESTING:
        return "its virtual sources form a loop"
    creation = dataset.id.get_create_plist()
    sources = {
        (creation.get_virtual_filename(n), creation.get_virtual_dsetname(n))
        for n in range(creation.get_virtual_count())
    }
    lacks = (_lack_of_source(dataset, *source, depth) for source in sorted(sources))
    return next(filter(None, lacks), None)


def _lack_of_raw_files(dataset: Any) -> str | None:
    if dataset.file.driver == "fileobj":
        return "its values lie in other files; download them all"
    prefix = os.environ.get("HDF5_EXTFILE_PREFIX") or os.fsdecode(external_prefix(dataset) or "")
    left = dataset.size * dataset.id.get_type().get_size()
    for name, offset, size in dataset.external:
        path, used = _with_prefix(dataset, prefix, name), min(size, left)
        if used and not (path.is_file() and path.stat().st_size >= offset + used):
            return f"its external file {name!r} is missing or too short; put it beside this one"
        left -= used
    return None


def _with_prefix(dataset: Any, prefix: str, name: str) -> Path:
    return Path(prefix.replace("${ORIGIN}", str(_folder_of(dataset))), name)


def _lack_of_source(dataset: Any, file_name: str, name: str, depth: int) -> str | None:
    if file_name != "." and dataset.file.driver == "fileobj":
        return f"its virtual source {file_name!r} is another file; download them all"
    if "%b" in (file_name + name).replace("%%", ""):
        return None  # The sources that exist give it its length.
    file_name, name = file_name.replace("%%", "%"), name.replace("%%", "%")
    lack = f"its virtual source {name!r} in {file_name!r} is missing; put that beside this file"

    def lack_in(file: Any) -> str | None:
        source = file.get(name)
        return lack_of(source, depth + 1) if isinstance(source, h5py.Dataset) else lack

    if file_name == ".":
        return lack_in(dataset.file)
    for path in _places_of(dataset, file_name):
        with suppress(OSError), h5py.File(path, "r") as file:
            return lack_in(file)
    return lack


def _places_of(dataset: Any, file_name: str) -> Iterator[Path]:
    """Where HDF5 looks for a virtual source, in its order."""
    if os.path.isabs(file_name):
        yield Path(file_name)
        file_name = os.path.basename(file_name)
    prefixes = filter(None, os.environ.get("HDF5_VDS_PREFIX", "").split(":"))
    for prefix in (*prefixes, "${ORIGIN}", ""):
        yield _with_prefix(dataset, prefix, file_name)
    yield Path(dataset.file.filename).resolve().parent / file_name
