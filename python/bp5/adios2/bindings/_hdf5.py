"""ADIOS2's HDF5 engine, through a temporary BP5 dataset.

The file has a group ``StepN`` for each step, and ``NumSteps`` among the attributes of its root.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import bp5
from bp5._base.boxes import start_of, tiles
from bp5._base.collective import Team
from bp5._base.extras import load
from bp5._base.location import hidden
from bp5._base.values import encode
from bp5.adios2.bindings._errors import unsupported

_PIECE_CELLS = 2**22


def open_hdf5_reader(path: Path) -> tuple[bp5.Reader, Callable[[], None]]:
    """Also what to call once it is closed. Each rank makes its own copy."""
    folder = TemporaryDirectory(prefix="bp5-")
    _to_bp5(path, copy := Path(folder.name, "copy.bp"))
    return bp5.open(copy, config=False), folder.cleanup


def open_hdf5_writer(path: Path, mode: str, comm: Any) -> tuple[bp5.Writer, Callable[[], None]]:
    """Also what to call once it is closed. Both are collective."""
    steps = hidden(path, "steps.bp")

    def on_root(action: Callable[[], None]) -> None:
        with Team(comm) as team:
            team.from_root(f"converting {path}", action)

    def take_up() -> None:
        if path.exists():
            _to_bp5(path, steps)
        else:
            bp5.open(steps, "w", config=False).close()

    def publish() -> None:
        _to_hdf5(steps, draft := hidden(path, "new"))
        draft.replace(path)
        shutil.rmtree(steps)

    if mode == "a":
        on_root(take_up)
    writer = bp5.open(steps, "a" if mode == "a" else "w", comm=comm, config=False)
    return writer, lambda: on_root(publish)


def _as_stored(value: Any) -> Any:
    """Texts have a fixed length."""
    if isinstance(value, list):
        return np.array([encode(text) for text in value], "S")
    return np.bytes_(encode(value)) if isinstance(value, str) else value


def _as_meant(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "SO":
        return [_as_meant(text).rstrip(" ") for text in value.flat]  # ADIOS2 pads them.
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _to_hdf5(source: Path, target: Path) -> None:
    with bp5.open(source, config=False) as run, load("h5py", "HDF5").File(target, "w") as file:
        for step in run.steps:
            group = file.create_group(f"Step{step.index}")
            for name, array in step.items():
                if array.shape is None and len(array.blocks) > 1:
                    unsupported(f"several blocks of the local array {name!r} in HDF5: see {source}")
                values: Any = array.block(0) if array.shape is None else array
                if not values.shape:
                    stored = group.create_dataset(name.lstrip("/"), data=_as_stored(values[()]))
                else:
                    stored = group.create_dataset(name.lstrip("/"), values.shape, values.dtype)
                    for box in tiles(values.shape, _PIECE_CELLS):
                        stored[box] = values[box]
                if "/" in name:
                    stored.attrs["ADIOSName"] = _as_stored(name)
        file.attrs.update({name: _as_stored(value) for name, value in run.attrs.items()})
        file.attrs["NumSteps"] = np.uint64(len(run.steps))


def _to_bp5(source: Path, target: Path) -> None:
    """A file that ADIOS2 has not written is one step."""
    with load("h5py", "HDF5").File(source) as file, bp5.open(target, "w", config=False) as out:
        attrs = {name: _as_meant(value) for name, value in file.attrs.items()}
        count = attrs.pop("NumSteps", None)
        out.attrs.update(attrs)
        for group in [file] if count is None else (file.get(f"Step{n}") for n in range(count)):
            with out.step() as step:
                if group is not None:
                    group.visititems(partial(_copy, step))


def _copy(step: bp5.StepWriter, name: str, node: Any) -> None:
    attrs = {key: _as_meant(value) for key, value in node.attrs.items()}
    name = attrs.pop("ADIOSName", name)
    step.attrs.update({f"{name}/{key}": value for key, value in attrs.items()})
    if not hasattr(node, "shape"):  # A group.
        return
    if not (node.shape and node.size):
        step[name] = _as_meant(node[()])
        return
    for box in tiles(node.shape, _PIECE_CELLS):
        step.put(name, node[box], shape=node.shape, start=start_of(box))
