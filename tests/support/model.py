"""What a dataset should hold, worked out with NumPy alone.

A plan is a list of `PlannedStep`. `write_plan` gives it to bp5, and `predict` says what a reader
must find in one of its steps.
"""

from dataclasses import dataclass, field

import numpy as np

import bp5
from support.arrays import assert_same, box


@dataclass
class Put:
    name: str
    data: object
    shape: object = None
    start: tuple | None = None
    rank: int = 0


@dataclass
class PlannedStep:
    puts: list[Put] = field(default_factory=list)
    attrs: dict = field(default_factory=dict)


@dataclass
class Prediction:
    kind: str
    values: np.ndarray | None  # None for a local array
    blocks: list[tuple]  # (start or None, values) of each block; empty for values


def write_plan(path, plan, comm=None, **options):
    rank = comm.rank if comm else 0
    with bp5.open(path, "w", comm=comm, **options) as out:
        for planned in plan:
            with out.step() as step:
                for put in planned.puts:
                    if put.rank == rank:
                        step.put(put.name, put.data, shape=put.shape, start=put.start)
                step.attrs.update(planned.attrs)


def predict(planned):
    """Map each variable of a step to its `Prediction`."""
    by_name = {}
    for put in sorted(planned.puts, key=lambda put: put.rank):
        by_name.setdefault(put.name, []).append(put)
    return {name: _predict_variable(puts) for name, puts in by_name.items()}


def _predict_variable(puts):
    parts = [np.asarray(put.data, object if isinstance(put.data, str) else None) for put in puts]
    shape = puts[0].shape
    if parts[0].ndim == 0:
        if shape is bp5.LOCAL:
            # Numbers are stored as a global array, which is also how ADIOS2 shows local values.
            kind = "local values" if parts[0].dtype == object else "global"
            return Prediction(kind, np.stack(parts), [])
        return Prediction("scalar", parts[0], [])
    if shape is bp5.LOCAL:
        return Prediction("local", None, [(None, part) for part in parts])
    if shape is bp5.JOINED:
        rows = np.cumsum([0] + [len(part) for part in parts[:-1]])
        starts = [(int(row),) + (0,) * (parts[0].ndim - 1) for row in rows]
        return Prediction("joined", np.concatenate(parts), list(zip(starts, parts, strict=True)))
    values = np.zeros(parts[0].shape if shape is None else shape, parts[0].dtype)
    starts = [put.start or (0,) * values.ndim for put in puts]
    for start, part in zip(starts, parts, strict=True):
        values[box(start, part.shape)] = part
    return Prediction("global", values, list(zip(starts, parts, strict=True)))


def assert_matches_plan(run, plan):
    """The open reader `run` shows exactly what `plan` wrote."""
    assert len(run.steps) == len(plan)
    attrs, holders = {}, {}
    for index, (step, planned) in enumerate(zip(run.steps, plan, strict=True)):
        assert_step_matches(step, planned, attrs := attrs | planned.attrs)
        for name in step:
            holders.setdefault(name, []).append(index)
    assert {name: list(variable.steps) for name, variable in run.items()} == holders


def assert_step_matches(step, planned, attrs):
    predictions = predict(planned)
    assert sorted(step) == sorted(predictions), step
    for name, prediction in predictions.items():
        _assert_matches(step[name], prediction, f"{name} in {step}")
    assert sorted(step.attrs) == sorted(attrs)
    for name, value in attrs.items():
        assert_same(step.attrs[name], value, f"attribute {name} in {step}")


def _assert_matches(array, prediction, what):
    assert array.kind == prediction.kind, what
    if prediction.values is None:
        assert array.shape is None, what
    else:
        assert array.shape == prediction.values.shape, what
        assert_same(array[...], prediction.values, what)
    if not prediction.blocks:
        return
    assert [block.start for block in array.blocks] == [s for s, _ in prediction.blocks], what
    for block, (_, values) in zip(array.blocks, prediction.blocks, strict=True):
        assert_same(block.read(), values, what)
        if values.dtype.kind != "c":
            assert block.minmax == ((values.min(), values.max()) if values.size else None), what
