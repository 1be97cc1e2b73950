"""Writing Zarr 3.

zarr makes the metadata and encodes the chunks. But each call of it costs milliseconds, so the
metadata are kept here until the end, and an array of one plain chunk goes straight to its file.
"""

import base64
import json
import os
import struct
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.buffer import default_buffer_prototype
from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec
from zarr.storage import MemoryStore, StorePath

from bp5._base.boxes import Box
from bp5._base.dimensions import FILL_VALUE
from bp5._base.location import Location, Url
from bp5._base.remote.fsspec_source import FsspecSource
from bp5._base.remote.waiting import side_by_side
from bp5._trees.store import UNFINISHED_ROOT, ArraySpec, Store, plain_part
from bp5._trees.zarr_common import encode_attrs, store_at

_GROUP = {"zarr_format": 3, "node_type": "group"}
_INLINE = {"kind": "inline", "must_understand": False}


class ZarrStore(Store):
    """Ranks can write different chunks at once, and need not have called `create`."""

    title = "Zarr"
    levels: ClassVar[Mapping[str, range]] = {
        "zstd": range(23),
        "blosc": range(10),
        "gzip": range(10),
    }
    substitutes: ClassVar[Mapping[str, str]] = {"g": "f8", "G": "c16"}
    needs_chunks = True

    def __init__(self, path: Location, compression: Any, *, openpmd: bool = False) -> None:
        super().__init__(path, compression, openpmd=openpmd)
        self._attrs: dict[str, dict[str, Any]] = {}
        """Of every node, encoded."""

    def clean_part(self, part: str) -> str:
        part = plain_part(part, forbidden="/\\")
        part = f"_{part}" if part.startswith(".") or part == "zarr.json" else part
        return f"x{part}" if part.startswith("__") else part

    def create(self) -> None:
        self._attrs = {"": {}}
        if isinstance(self.path, Url):
            self.path.remove()
        root = UNFINISHED_ROOT if isinstance(self.path, Url) else ""
        zarr.create_group(store_at(self.path / root), zarr_format=3, overwrite=True)

    def add_group(self, path: str) -> None:
        self._attrs[path] = {}

    def add_array(self, path: str, spec: ArraySpec) -> None:
        self._attrs[path] = {}

    def grow(self, path: str, length: int) -> None:
        """Only the metadata tell the length."""

    def _metadata(self, path: str) -> dict[str, Any]:
        if (spec := self.specs.get(path)) is None:
            return dict(_GROUP)
        fill = None if spec.fill_value is None else spec.fill_value.tobytes()
        chunks = spec.chunks or [max(1, n) for n in spec.shape]
        return _template(spec.dtype, fill, self.codec, self.level) | {
            "shape": spec.shape,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
            "dimension_names": spec.dimensions,
        }

    def array(self, path: str) -> Any:
        spec = self.specs[path]
        is_one_chunk = (spec.chunks or spec.shape) == spec.shape and spec.growing_axis is None
        if (
            is_one_chunk
            and not self.codec
            and spec.dtype.kind != "O"
            and isinstance(self.path, Path)
        ):
            return _OneChunk(f"{self.path}/{path}", spec)
        array = zarr.Array.from_dict(StorePath(store_at(self.path / path)), self._metadata(path))
        # Looking for chunks of zeros costs a pass over the values.
        return array.with_config({"write_empty_chunks": True})

    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        if (spec := self.specs.get(path)) is None or spec.fill_value is None:
            self._attrs[path] = encode_attrs(attrs)
            return
        others = {name: value for name, value in attrs.items() if name != FILL_VALUE}
        self._attrs[path] = encode_attrs(others) | {FILL_VALUE: _as_xarray_has(spec.fill_value)}

    def finish(self) -> None:
        # zarr expects the children of a group to follow each other.
        paths = sorted(self._attrs, key=lambda path: (path.count("/"), path.split("/")))
        nodes = {path: self._metadata(path) | {"attributes": self._attrs[path]} for path in paths}
        texts = {path: json.dumps(node) for path, node in nodes.items() if path}
        root = nodes.pop("")
        for node in nodes.values():
            if node["node_type"] == "group":
                node["consolidated_metadata"] = _INLINE | {"metadata": {}}
        root["consolidated_metadata"] = _INLINE | {"metadata": nodes}
        if isinstance(self.path, Url):
            top, files = self.path, self.path.source
            assert isinstance(files, FsspecSource)
            texts[UNFINISHED_ROOT] = json.dumps(root)
            places = {(top / path / "zarr.json").path: text for path, text in texts.items()}
            side_by_side(lambda at: files.request("pipe_file", at, places[at].encode()), places)
            return
        for path, text in (texts | {"": json.dumps(root)}).items():
            _make_folder(folder := f"{self.path}/{path}")
            with open(f"{folder}/zarr.json", "wb") as file:
                file.write(text.encode())

    def close(self) -> None:
        self._attrs = {}


@lru_cache(maxsize=64)
def _template(
    dtype: np.dtype[Any], fill: bytes | None, codec: str | None, level: int | None
) -> dict[str, Any]:
    """The metadata that do not depend on an array's axes."""
    level = 1 if level is None else level
    compressor: Any = None
    if codec == "blosc":
        compressor = BloscCodec(cname="lz4", clevel=level, shuffle="shuffle")
    elif codec:
        compressor = {"zstd": ZstdCodec, "gzip": GzipCodec}[codec](level=level)
    array = zarr.create_array(
        MemoryStore(),
        shape=(),
        dtype=str if dtype.kind == "O" else dtype,
        fill_value=None if fill is None else np.frombuffer(fill, dtype)[0],
        compressors=compressor,
        chunk_key_encoding={"name": "default", "separator": "/"},
        zarr_format=3,
    )
    stored = array.metadata.to_buffer_dict(default_buffer_prototype())["zarr.json"]
    template: dict[str, Any] = json.loads(stored.to_bytes())
    return template


def _as_xarray_has(fill: Any) -> Any:
    """It takes the bytes of a double for a real number, since JSON has no NaN."""
    if fill.dtype.kind == "c":
        return [_as_xarray_has(fill.real), _as_xarray_has(fill.imag)]
    if fill.dtype.kind == "f":
        return base64.standard_b64encode(struct.pack("<d", fill)).decode()
    return fill.item()


class _OneChunk:
    """An array that is assigned to once, and whole."""

    def __init__(self, folder: str, spec: ArraySpec) -> None:
        self._folder, self._spec = folder, spec

    def __setitem__(self, box: Box, values: NDArray[Any]) -> None:
        cells = np.ascontiguousarray(values, self._spec.dtype.newbyteorder("<"))
        *folders, name = self._folder, "c", *"0" * len(self._spec.shape)
        for folder in accumulate(folders, "{}/{}".format):
            _make_folder(folder)
        with open(f"{folder}/{name}", "wb") as file:
            file.write(cells.reshape(-1).view(np.uint8).data)


def _make_folder(path: str) -> None:
    """Its parent mostly exists, which `os.makedirs` would spend a call on asking."""
    try:
        os.mkdir(path)
    except FileExistsError:
        pass
    except FileNotFoundError:
        os.makedirs(path, exist_ok=True)
