"""``xarray.open_dataset(path, engine="bp5")``.

xarray imports every backend when it opens any file, so this one must not import
`bp5.openpmd` or Dask.
"""

import os
from collections.abc import Iterable
from typing import Any

import xarray
from xarray.backends import BackendEntrypoint

import bp5
from bp5._base.location import StorageOptions, Url, locate
from bp5.analysis._snapshots import Choice, open_snapshots
from bp5.analysis._xarray_parts import DECODING, Request
from bp5.analysis._xarray_plain import plain_dataset, plain_groups
from bp5.analysis._xarray_series import series_dataset, series_groups


def _located(source: Any, storage_options: StorageOptions) -> Any:
    return locate(source, storage_options) if isinstance(source, str | os.PathLike) else source


def _with_source(dataset: xarray.Dataset, source: Any) -> xarray.Dataset:
    if isinstance(source, Url):
        dataset.encoding["source"] = str(source)  # xarray would put the URL with its secrets.
    return dataset


class Backend(BackendEntrypoint):
    """Opens a dataset or an openPMD series lazily.

    `steps` chooses the steps or iterations, as in `bp5.open`; one integer leaves out their axis.
    `group` chooses a node of the tree that `xarray.open_datatree` gives. The keywords for
    decoding are xarray's own.
    """

    description = "Open BP5, BP4 and BP3 datasets and openPMD series"
    supports_groups = True
    open_dataset_parameters = (
        "filename_or_obj", "drop_variables", "steps", "group", "storage_options", *DECODING,
    )  # fmt: skip

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        try:
            return locate(filename_or_obj).suffix in (".bp", ".bp4", ".bp5")
        except (TypeError, ValueError):
            return False

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        steps: Choice = None,
        group: str | None = None,
        storage_options: StorageOptions = None,
        **decoding: Any,
    ) -> xarray.Dataset:
        source = _located(filename_or_obj, storage_options)
        if group is not None:
            path = "/" + group.strip("/")
            groups = self._groups(source, drop_variables, steps, path, decoding)
            if path not in groups:
                raise KeyError(f"{source} has no group {group!r}")
            return groups[path]
        with open_snapshots(source, steps) as snapshots:
            request = Request.of(snapshots, steps, drop_variables, decoding)
            if isinstance(opened := snapshots.source, bp5.Reader):
                return _with_source(plain_dataset(opened, request), source)
            return _with_source(series_dataset(opened, request), source)

    def open_groups_as_dict(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        steps: Choice = None,
        storage_options: StorageOptions = None,
        **decoding: Any,
    ) -> dict[str, xarray.Dataset]:
        return self._groups(
            _located(filename_or_obj, storage_options), drop_variables, steps, "/", decoding
        )

    def open_datatree(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        steps: Choice = None,
        storage_options: StorageOptions = None,
        **decoding: Any,
    ) -> xarray.DataTree:
        groups = self._groups(
            _located(filename_or_obj, storage_options), drop_variables, steps, "/", decoding
        )
        tree = xarray.DataTree.from_dict(groups)
        tree.set_close(groups["/"].close)
        return tree

    def _groups(
        self,
        path: Any,
        dropped: str | Iterable[str] | None,
        steps: Choice,
        wanted: str,
        decoding: dict[str, Any],
    ) -> dict[str, xarray.Dataset]:
        """At least the groups from `wanted` down."""
        with open_snapshots(path, steps) as snapshots:
            request = Request.of(snapshots, steps, dropped, decoding)
            if isinstance(source := snapshots.source, bp5.Reader):
                groups = plain_groups(source, request)
            else:
                groups = series_groups(source, request, wanted)
        return {name: _with_source(group, path) for name, group in groups.items()}
