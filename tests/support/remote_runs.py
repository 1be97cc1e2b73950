"""Datasets to read from afar."""

import numpy as np

import bp5
from support.arrays import assert_same, counting

FIELD = counting(8, 40, 300)


def write_run(path, steps=3, offset=0, **options):
    with bp5.open(path, "w", **options) as out:
        out.attrs["code"] = "wake"
        for n in range(steps):
            with out.step() as step:
                step["time"] = n + offset
                step["E"] = FIELD + n + offset
    return path


def assert_is_run(run, steps=3):
    assert run.attrs["code"] == "wake"
    assert run["time"][:].tolist() == list(range(steps))
    assert_same(run["E"][...], np.stack([FIELD + n for n in range(steps)]))
    assert_same(run.steps[-1]["E"][:, 7], FIELD[:, 7] + steps - 1)


def _outcome(read):
    try:
        values = np.asarray(read())
    except bp5.Error as error:
        return type(error)
    return values.dtype, values.shape, repr(values.tolist())


def contents(place):
    """All values and attributes, with the class of the error in place of what cannot be read."""
    with bp5.open(place) as run:
        found = {name: _outcome(lambda name=name: run.attrs[name]) for name in run.attrs}
        for step in run.steps:
            for name, array in step.items():
                reads = [block.read for block in array.blocks]
                reads += [array.read] * (array.shape is not None)
                found[step.index, name] = list(map(_outcome, reads))
        return run.format, found
