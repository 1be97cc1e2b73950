"""An object of each kind that can be pickled, of the datasets in the current folder.

As a program, run in data/, it prints their pickles for pickles.json, with relative paths.
"""

import base64
import io
import json
import pickle
from pathlib import Path
from unittest import mock

import xarray

import bp5
import bp5.openpmd as pmd
from bp5 import analysis, conversion, layouts
from support.public_names import public_objects

DATASET, SERIES = "bp5-format-1.bp", "bp5-openpmd-1.bp5"


def _parts(collection, *kinds):
    """bp5's objects within one of Dask's or xarray's, whose own pickles are not bp5's promise."""
    found = []

    class Finder(pickle.Pickler):
        def reducer_override(self, value):
            if type(value).__module__.startswith("bp5") and type(value).__name__ in kinds:
                found.append(value)
            return NotImplemented

    Finder(io.BytesIO()).dump(collection)
    assert found
    return found


def objects():
    run, series = bp5.open(DATASET), bp5.Series(SERIES, "r")
    step = run.steps[1]
    iteration = series.iterations[next(iter(series.iterations))]
    [*_, component] = (c for mesh in iteration.meshes.values() for c in mesh.values() if c.arrays)
    [species, *_] = iteration.particles
    with mock.patch("warnings.warn"):  # Of the variables that xarray cannot show.
        plain, meshes = (xarray.open_dataset(name, engine="bp5") for name in (DATASET, SERIES))
    query = bp5.query(DATASET, "field > 0 and not field > 9 or field < -2")
    finding = bp5.Finding("remark", "a gap", 1, "field")
    return {
        "reader": bp5.open(DATASET, steps=[1], verify=True, threads=2),
        "steps": run.steps[::-1],
        "step": step,
        "attributes": run["field"].attrs,
        "variable": run["field"],
        "array": step["field"],
        "block": step["patch"].blocks[1],
        "codecs": [bp5.Blosc("zstd", 3, "bit"), bp5.Bzip2(2), bp5.Zfp(rate=8)],
        "placements": [bp5.JOINED, bp5.LOCAL],
        "filter": bp5.step_filter("0:n:2", [0, 1, 2]),
        "errors": [
            bp5.DamagedError("a"),
            pmd.ErrorNoSuchAttribute("b"),
            pmd.ErrorWrongAPIUsage("c"),
        ],
        "verification": bp5.Verification(Path("a"), 2, findings=[finding]),
        "repair": bp5.Repair(Path("a"), 1, True, [finding]),
        "report": conversion.Report(Path("a"), "hdf5", [0], 8, {"a": "b"}, [finding]),
        "enums": [pmd.Access.create, pmd.Datatype.FLOAT, pmd.Geometry.thetaMode],
        "more enums": [pmd.Iteration_Encoding.file_based, pmd.Unit_Dimension.L],
        "openpmd dataset": pmd.Dataset("f4", [2, 3]),
        "chunks": component.available_chunks(),
        "field": analysis.Field.of(component),
        "cells": list(query.cells()),
        "query": query,
        "grid": analysis.Grid("m", ("x",)),
        "layouts": [layouts.Layout([2, 2]), layouts.Axis(9, 4, 1), layouts.Piece([0], [], True)],
        "cost": layouts.NodeSeconds(1.0, 2.0, None),
        "dask variable": _parts(bp5.to_dask(run["field"], fill_value=7), "_Filled"),
        "dask component": _parts(bp5.to_dask(component, si=True), "LazyFields"),
        "dask dataframe": _parts(bp5.to_dask_dataframe(series, species), "_Partition"),
        "xarray dataset": _parts(plain, "_Adapter"),
        "xarray series": _parts(meshes, "_Adapter"),
    }


def by_name():
    """A pickle names a function or a class by the module that defines it."""
    return {name: value for name, value in public_objects().items() if callable(value)}


if __name__ == "__main__":
    with mock.patch.object(Path, "absolute", lambda p: p), mock.patch("os.path.abspath", str):
        pickles = {name: pickle.dumps(value) for name, value in (objects() | by_name()).items()}
    print(json.dumps({n: base64.b64encode(p).decode() for n, p in pickles.items()}, indent=0))
