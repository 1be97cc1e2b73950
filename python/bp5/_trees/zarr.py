"""Writing Zarr 3, through zarr."""

from collections.abc import Mapping
from typing import Any, ClassVar

import zarr
from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec
from zarr.storage import FsspecStore, LocalStore

from bp5._base.location import Location, Url
from bp5._trees.store import UNFINISHED_ROOT, ArraySpec, Store, plain_part
from bp5._trees.zarr_common import encode_attrs, store_at


class ZarrStore(Store):
    """Ranks can write different chunks at once, and need not have called `create`."""

    title = "Zarr"
    levels: ClassVar[Mapping[str, range]] = {
        "zstd": range(23),
        "blosc": range(10),
        "gzip": range(10),
    }
    substitutes: ClassVar[Mapping[str, str]] = {"g": "f8"}
    needs_chunks = True

    def __init__(self, path: Location, compression: Any, *, openpmd: bool = False) -> None:
        super().__init__(path, compression, openpmd=openpmd)
        self._made: dict[str, Any] = {}
        """The nodes that still await their attributes. Opening one costs as much as making it."""

    def clean_part(self, part: str) -> str:
        part = plain_part(part, forbidden="/\\")
        part = f"_{part}" if part.startswith(".") or part == "zarr.json" else part
        return f"x{part}" if part.startswith("__") else part

    def create(self) -> None:
        if isinstance(self.path, Url):
            self.path.remove()
        root = UNFINISHED_ROOT if isinstance(self.path, Url) else ""
        self._made = {"": zarr.create_group(self._at(root), zarr_format=3, overwrite=True)}

    # Opening each node by its own folder spares zarr a visit to all its parents.
    def _at(self, path: str) -> LocalStore | FsspecStore:
        return store_at(self.path / path)

    def add_group(self, path: str) -> None:
        self._made[path] = zarr.create_group(self._at(path), zarr_format=3)

    def add_array(self, path: str, spec: ArraySpec) -> None:
        self._made[path] = zarr.create_array(
            self._at(path),
            shape=spec.shape,
            dtype=str if spec.dtype.kind == "O" else spec.dtype,
            chunks=spec.chunks or tuple(max(1, n) for n in spec.shape),
            compressors=self._compressor(),
            dimension_names=spec.dimensions,
            zarr_format=3,
        )

    def _compressor(self) -> Any:
        level = 1 if self.level is None else self.level
        if self.codec == "blosc":
            return BloscCodec(cname="lz4", clevel=level, shuffle="shuffle")
        return self.codec and {"zstd": ZstdCodec, "gzip": GzipCodec}[self.codec](level=level)

    def grow(self, path: str, length: int) -> None:
        array = self._made[path]
        array.resize((length, *array.shape[1:]))

    def array(self, path: str) -> Any:
        if (array := self._made.get(path)) is None:
            array = zarr.open_array(self._at(path), mode="r+", zarr_format=3)
        # Looking for chunks of zeros costs a pass over the values.
        return array.with_config({"write_empty_chunks": True})

    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        self._made.pop(path).update_attributes(encode_attrs(attrs))

    def close(self) -> None:
        self._made = {}
