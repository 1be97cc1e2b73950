"""Compares the result of a conversion with its source, reading trees with their own libraries."""

import json
from contextlib import contextmanager

import h5py
import numpy as np
import zarr

import bp5


@contextmanager
def opened(path):
    if path.suffix == ".zarr":
        yield zarr.open_group(path, mode="r")
    else:
        with h5py.File(path) as file:
            yield file


def values_of(node):
    is_text = isinstance(node, h5py.Dataset) and h5py.check_string_dtype(node.dtype)
    return np.asarray((node.asstr() if is_text else node)[...])


def assert_equal(found, wanted, what):
    found, wanted = np.asarray(found), np.asarray(wanted)
    if wanted.dtype.kind in "OUT":
        assert found.tolist() == wanted.tolist(), what
    elif wanted.dtype == np.longdouble and found.dtype == "f8":
        np.testing.assert_array_equal(found, wanted.astype("f8"), what, strict=True)
    else:
        np.testing.assert_array_equal(found, wanted, what, strict=True)


def assert_tree_holds(source, report):
    """Every value of a plain dataset is where the documented layout puts it."""
    with bp5.open(source, steps=report.steps) as run, opened(report.target) as tree:
        assert list(tree.attrs["bp5_steps"]) == report.steps
        for name, variable in run.items():
            steps = [step for step in run.steps if name in step]
            node = tree[report.renamed.get(name, name.removeprefix("/"))]
            for key in (
                variable.dtype.names if report.format != "hdf5" and variable.dtype.names else [...]
            ):
                _assert_variable(node if key is ... else node[key], name, key, steps, report)


def _members(group):
    """To h5py, NetCDF's dimensions are members too."""
    return [key for key in list(group.keys()) if not key.startswith("axis")]


def _assert_variable(node, name, key, steps, report):
    def part(values):
        return values if key is ... else values[key]

    if hasattr(node, "dtype"):
        assert list(node.attrs.get("bp5_steps", report.steps)) == [step.index for step in steps]
        for found, step in zip(values_of(node), steps, strict=True):
            assert_equal(found, part(step[name][...]), name)
        return
    assert sorted(map(int, _members(node))) == [step.index for step in steps]
    for step in steps:
        array, child = step[name], node[str(step.index)]
        if array.shape is not None:
            assert_equal(values_of(child), part(array[...]), name)
            continue
        assert len(_members(child)) == len(array.blocks)
        for block in array.blocks:
            assert_equal(values_of(child[str(block.index)]), part(block.read()), name)


def assert_same_attrs(found, wanted):
    assert sorted(found) == sorted(wanted)
    for name, value in wanted.items():
        assert_equal(found[name], value, name)


def _lists_of_strings(step):
    """The variables that a conversion to BP5 turns into attributes."""
    arrays = (array for array in step.values() if array.dtype.kind == "O" and array.size > 1)
    return {array.name: array[...].tolist() for array in arrays}


def _without(attrs, run):
    return {n: value for n, value in attrs.items() if n not in run or run[n].dtype.kind != "O"}


def assert_same_dataset(found_path, wanted_path, *, blocks, history=True):
    """Two BP datasets agree. With `blocks`, also in their decomposition."""
    with bp5.open(found_path) as found, bp5.open(wanted_path) as wanted:
        assert_same_attrs(_without(found.attrs, wanted), _without(wanted.attrs, wanted))
        for new, old in zip(found.steps, wanted.steps, strict=True):
            texts = _lists_of_strings(old)
            assert sorted(new) == sorted(set(old) - set(texts))
            assert {name: new.attrs[name] for name in texts} == texts
            if history:
                assert_same_attrs(_without(new.attrs, wanted), _without(old.attrs, wanted))
            for name in new:
                array = old[name]
                assert new[name].shape == array.shape, name
                if array.shape is not None:
                    assert_equal(new[name][...], array[...], name)
                if blocks or array.shape is None:
                    for ours, theirs in zip(new[name].blocks, array.blocks, strict=True):
                        assert ours.start == theirs.start, name
                        assert_equal(ours.read(), theirs.read(), name)


def assert_tree_holds_series(source, target):
    with bp5.Series(source) as series, opened(target) as tree:
        assert sorted(map(int, tree["data"].keys())) == list(series.iterations)
        for path, node in series.walk():
            stored = tree[path[1:]] if path else tree
            assert set(node.attrs) - {"snapshot"} <= set(stored.attrs), path
            if node.has_values and not node.constant:
                assert_equal(values_of(stored), node[...], path)
            elif node.has_values:
                assert list(stored.attrs["shape"]) == node.shape


def assert_same_series(found_path, wanted_path):
    with bp5.Series(found_path) as found, bp5.Series(wanted_path) as wanted:
        nodes = dict(found.walk())
        assert list(found.iterations) == list(wanted.iterations)
        for path, node in wanted.walk():
            attrs = nodes[path].attrs
            for name, value in node.attrs.items():
                if name not in ("iterationEncoding", "iterationFormat", "basePath", "snapshot"):
                    np.testing.assert_array_equal(attrs[name], value, f"{path}/{name}")
            if node.has_values:
                assert nodes[path].constant == node.constant, path
                assert_equal(nodes[path][...], node[...], path)


def strict_json(path):
    def refuse(word):
        raise ValueError(f"{word} is no JSON")

    return json.loads(path.read_text(), parse_constant=refuse)
