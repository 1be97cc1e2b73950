"""What must hold after any change of layout."""

import numpy as np

from support.arrays import assert_same, box
from support.model import predict


def coverage(shape, places):
    """How many of the (start, shape) cover each cell."""
    counts = np.zeros(shape, int)
    for start, count in places:
        counts[box(start, count)] += 1
    return counts


def grid_of(shape, decomposition=None, chunks=None):
    """The edges of the chunks along each axis."""
    if chunks is not None and len(chunks) == len(shape):
        return [[*range(0, n, size), n] for n, size in zip(shape, chunks, strict=True)]
    if decomposition is None or len(decomposition) != len(shape):
        decomposition = [1] * len(shape)
    pairs = zip(shape, decomposition, strict=True)
    return [sorted({i * n // parts for i in range(parts + 1)}) for n, parts in pairs]


def assert_regular(array, written, **layout):
    """The blocks cover just the written cells, once, within chunks. A full chunk is one block."""
    places = [(block.start, block.shape) for block in array.blocks if all(block.shape)]
    assert_same(coverage(array.shape, places), written.astype(int))
    edges, unseen = grid_of(array.shape, **layout), set(places)
    for cell in np.ndindex(*(len(own) - 1 for own in edges)):
        low = np.array([own[i] for own, i in zip(edges, cell, strict=True)])
        high = np.array([own[i + 1] for own, i in zip(edges, cell, strict=True)])
        inside = {(s, n) for s, n in unseen if all(low <= s) and all(np.add(s, n) <= high)}
        assert len(inside) == 1 or not written[box(low, high - low)].all()
        unseen -= inside
    assert not unseen


def assert_relaid(run, plan, **layout):
    """The open reader `run` holds the plan's values and gaps, with global arrays in the layout."""
    assert len(run.steps) == len(plan)
    for step, planned in zip(run.steps, plan, strict=True):
        predictions = predict(planned)
        assert sorted(step) == sorted(predictions)
        for name, wanted in predictions.items():
            if wanted.values is None:
                assert [b.read().tolist() for b in step[name].blocks] == [
                    values.tolist() for _, values in wanted.blocks
                ]
                continue
            native = wanted.values.astype(wanted.values.dtype.newbyteorder("="))
            assert_same(np.asarray(step[name].read(), step[name].dtype), native, name)
            if wanted.kind == "global" and wanted.blocks:
                places = [(start, values.shape) for start, values in wanted.blocks]
                assert_regular(step[name], coverage(native.shape, places) > 0, **layout)


def assert_adios2_agrees(adios2, paths, plan):
    for steps in adios2("read_step_by_step", *paths):
        assert len(steps) == len(plan)
        for (variables, _), planned in zip(steps, plan, strict=True):
            for name, wanted in predict(planned).items():
                if wanted.values is not None:
                    np.testing.assert_array_equal(variables[name][0], wanted.values, name)
