"""`bp5.from_xarray`."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.boxes import Box, shape_of, start_of, tiles
from bp5._base.dimensions import OWN_KEYS, STEP_NAME, Labels, step_name_in, text_attrs
from bp5._base.extras import load
from bp5._base.location import PathLike, current_place, has_index, writable

if TYPE_CHECKING:
    import xarray

    from bp5.analysis._xarray_encoding import Encoder

_MOST_BYTES = 2**26
"""Of the values that are computed at a time, unless one of Dask's chunks has more."""
_PANDAS_TEXTS = ("category", "str", "string")


def from_xarray(
    dataset: "xarray.Dataset | xarray.DataArray",
    path: PathLike,
    step_dim: str | None = None,
    mode: Literal["w", "x", "a"] = "w",
    **options: Any,
) -> None:
    """Write an xarray dataset, so that ``xarray.open_dataset(path)`` gives an identical one.

    Parameters
    ----------
    step_dim
        The dimension whose items become the steps. Variables without it are written once.
    mode
        As in `bp5.open`. ``"a"`` appends along `step_dim`, by default that of the stored dataset,
        in the stored encodings.
    **options
        Those of `bp5.open`, but for ``comm``. A new dataset is ``atomic`` by default.
    """
    xarray = load("xarray", "from_xarray", extra="xarray")
    if isinstance(dataset, xarray.DataArray):
        dataset = dataset.to_dataset()
    if not isinstance(dataset, xarray.Dataset):
        raise TypeError(f"from_xarray needs a Dataset, not {type(dataset).__name__}")
    if mode not in ("w", "x", "a") or options.get("comm") is not None:
        raise ValueError("from_xarray writes from one process, in the mode 'w', 'x' or 'a'")
    plan = _Plan(dataset, step_dim, _stored_so_far(path) if mode == "a" else None)
    with bp5.open(path, mode, **({"atomic": mode != "a"} | options)) as out:  # type: ignore[arg-type, call-overload, unused-ignore]
        plan.write(out)


def _stored_so_far(path: PathLike) -> "_Earlier | None":
    if not has_index(place := current_place(writable(path))):
        return None
    with bp5.open(place, config=False) as reader:
        return _Earlier(reader) if reader.steps else None


class _Earlier:
    """The dataset that is appended to."""

    def __init__(self, reader: bp5.Reader) -> None:
        from bp5.analysis.xarray_backend import Backend

        if (step_dim := step_name_in(reader.attrs)) is None:
            raise ValueError(f"{reader.path} was not written with a step_dim, so it cannot grow")
        self.step_dim = step_dim
        raw = dict.fromkeys(("mask_and_scale", "decode_times", "decode_timedelta"), False)
        self._stored = Backend().open_dataset(reader, **raw)  # type: ignore[arg-type]

    def __contains__(self, name: str) -> bool:
        return name in self._stored.variables

    def require_fit(self, dataset: "xarray.Dataset") -> None:
        old, step_dim = self._stored, self.step_dim
        for name in {*old.variables, *dataset.variables}:
            before, now = old.variables.get(name), dataset.variables.get(name)
            if before is None or now is None:
                if any(one is not None and step_dim in one.dims for one in (before, now)):
                    raise ValueError(f"variable {name!r} must be in all steps or in none")
            elif now.dims != before.dims:
                raise ValueError(f"variable {name!r} has the axes {now.dims}, not {before.dims}")
        for dim, length in dataset.sizes.items():
            if dim != step_dim and old.sizes.get(dim, length) != length:
                raise ValueError(f"dimension {dim!r} has the length {old.sizes[dim]}, not {length}")

    def encoder_for(self, name: str, variable: Any) -> "Encoder":
        """Raises if the variable has no steps, and is not the stored one."""
        from bp5.analysis._xarray_encoding import Encoder

        stored = self._stored.variables[name].to_base_variable()
        encoder = Encoder.for_appending(name, variable, stored)
        if self.step_dim not in variable.dims:
            before = encoder.values_of(stored) if encoder.is_text else stored.values
            now = encoder.values_of(variable.compute())
            if not np.array_equal(now, before, equal_nan=not encoder.is_text):
                raise ValueError(f"variable {name!r} has no steps, and differs from the stored")
        return encoder


class _Plan:
    """Making it checks all that can be checked before the values are computed."""

    def __init__(self, dataset: Any, step_dim: str | None, earlier: _Earlier | None) -> None:
        from bp5.analysis._xarray_conventions import encode_dataset_coordinates
        from bp5.analysis._xarray_encoding import Encoder

        if earlier is not None:
            if step_dim not in (None, earlier.step_dim):
                raise ValueError(
                    f"the stored steps run over {earlier.step_dim!r}, not {step_dim!r}"
                )
            step_dim = earlier.step_dim
            earlier.require_fit(dataset)
        if step_dim is not None and not dataset.sizes.get(step_dim):
            raise ValueError(f"step_dim must be a dimension that has items, not {step_dim!r}")
        _check_names(dataset)
        variables, attrs = encode_dataset_coordinates(dataset)
        self._step_dim, self._count = step_dim, dataset.sizes[step_dim] if step_dim else 1
        self._attrs = attrs | {STEP_NAME: step_dim or ""}
        self._stepped: dict[str, Any] = {}
        self._constant: dict[str, Any] = {}
        self._encoders: dict[str, Encoder] = {}
        for name, variable in variables.items():
            has_steps, variable = step_dim in variable.dims, variable.to_base_variable()
            if earlier is None or name not in earlier:
                encoder = Encoder(name, variable, may_grow=has_steps)
            else:
                encoder = earlier.encoder_for(name, variable)
                if not has_steps:
                    continue
            self._encoders[name] = encoder
            names = tuple(dim for dim in variable.dims if dim != step_dim)
            labels = Labels(names, variable.dims.index(step_dim) if has_steps else None)
            own = encoder.attrs | labels.as_attrs()
            self._attrs |= {f"{name}/{key}": value for key, value in own.items()}
            (self._stepped if has_steps else self._constant)[name] = variable

    def write(self, out: bp5.Writer) -> None:
        for index, rows in enumerate(self._steps()):
            with out.step() as step:
                if index == 0:
                    step.attrs.update(self._attrs)
                for name, row in (rows | self._constant if index == 0 else rows).items():
                    _put(step, name, row, self._encoders[name])

    def _steps(self) -> Iterator[dict[str, Any]]:
        """The values of each: encoded arrays if several steps fit in memory, else variables."""
        step_dim, variables = self._step_dim, self._stepped
        step_bytes = sum(variable.nbytes for variable in variables.values()) // self._count
        if (length := _MOST_BYTES // max(1, step_bytes)) < 2:
            for index in range(self._count):
                yield {name: v.isel({step_dim: index}) for name, v in variables.items()}
            return
        for first in range(0, self._count, length):
            run = {step_dim: slice(first, first + length)}
            pieces = _computed([variable.isel(run) for variable in variables.values()])
            slabs = {
                name: np.moveaxis(self._encoders[name].values_of(v), v.dims.index(step_dim), 0)
                for name, v in zip(variables, pieces, strict=True)
            }
            for index in range(min(length, self._count - first)):
                yield {name: slab[index, ...] for name, slab in slabs.items()}


def _check_names(dataset: Any) -> None:
    owners = {"": dataset, **dataset.variables}
    for name in [*dataset.variables, *dataset.dims, *(k for o in owners.values() for k in o.attrs)]:
        if not isinstance(name, str) or not name:
            raise TypeError(f"BP5's names are texts, so {name!r} must be renamed")
    for name, variable in dataset.variables.items():
        is_stacked = getattr(dataset.indexes.get(name), "nlevels", 1) > 1
        is_plain = isinstance(variable.dtype, np.dtype) or variable.dtype.name in _PANDAS_TEXTS
        if is_stacked or not is_plain:
            advice = "use reset_index" if is_stacked else "convert it to one of NumPy's dtypes"
            raise TypeError(f"BP5 cannot hold variable {name!r} of pandas' kind: {advice}")
    for owner, holder in owners.items():
        for key in holder.attrs:
            if owner:
                is_ambiguous = "/" in key or key in OWN_KEYS or f"{owner}/{key}" in owners
            else:
                is_text = key in owners and owners[key].dtype.kind in "OSUT" and owners[key].ndim
                is_ambiguous = is_text or key.rpartition("/")[0] in dataset.variables
            if is_ambiguous:
                title = f"attribute {key!r} of {owner or 'the dataset'!r}"
                raise ValueError(f"{title} would be taken for something else: rename it")


def _computed(variables: Sequence[Any]) -> Sequence[Any]:
    """Together, so that Dask does shared work once."""
    if any(variable.chunks for variable in variables):
        variables = load("dask", "a chunked variable", extra="dask").compute(*variables)
    return [variable.compute() for variable in variables]


def _put(step: bp5.StepWriter, name: str, row: Any, encoder: "Encoder") -> None:
    if not isinstance(row, np.ndarray) and (encoder.is_text or not row.ndim or not row.size):
        row = encoder.values_of(row.compute())
    if not isinstance(row, np.ndarray):
        for box, values in _pieces(row, encoder):
            step.put(name, values, shape=row.shape, start=start_of(box))
    elif encoder.is_text and row.ndim:
        step.attrs.update(text_attrs(name, row))
    else:
        step[name] = row[()] if row.ndim == 0 else row


def _pieces(variable: Any, encoder: "Encoder") -> Iterator[tuple[Box, NDArray[Any]]]:
    """Dask's chunks, as many at a time as fit, or parts of an array that may still be on disk."""
    most_cells = _MOST_BYTES // variable.dtype.itemsize
    boxes: Iterator[Box] = tiles(variable.shape, most_cells)
    if variable.chunks:
        edges = (pairwise(accumulate(lengths, initial=0)) for lengths in variable.chunks)
        boxes = product(*([slice(*pair) for pair in axis if pair[0] < pair[1]] for axis in edges))
    for batch in _batches(boxes, most_cells):
        pieces = _computed([variable[box] for box in batch])
        yield from zip(batch, map(encoder.values_of, pieces), strict=True)
        del pieces  # Before the next ones are made.


def _batches(boxes: Iterator[Box], most_cells: int) -> Iterator[list[Box]]:
    batch: list[Box] = []
    cells = 0
    for box in boxes:
        size = math.prod(shape_of(box))
        if batch and cells + size > most_cells:
            yield batch
            batch, cells = [], 0
        batch.append(box)
        cells += size
    yield batch
