"""Opening a dataset and reading one selection, with bp5 or ADIOS2's low-level bindings."""

import importlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workloads import CLIMATE_CELLS, EDGE, Region, climate, wave

LONG_RUN = 2000
_ALL, _ONE = slice(0, EDGE), slice(200, 201)
SLICES: dict[str, Region] = {
    "whole": (_ALL, _ALL, _ALL),
    "cube": (slice(100, 228),) * 3,
    "plane 0": (_ONE, _ALL, _ALL),
    "plane 1": (_ALL, _ONE, _ALL),
    "plane 2": (_ALL, _ALL, _ONE),
    "line": (_ALL, _ONE, _ONE),
}


class Selection(NamedTuple):
    name: str
    step: int | None
    """None takes a scalar from all steps."""
    region: Region = ()


def read_bp5(bp5: Any, path: str, wanted: Selection) -> Any:
    with bp5.open(path) as run:
        if wanted.step is None:
            return run[wanted.name][:]
        return run.steps[wanted.step][wanted.name][wanted.region]


def read_adios2(adios2: Any, path: str, wanted: Selection, **parameters: str) -> Any:
    adios = adios2.bindings.ADIOS()
    io = adios.DeclareIO("in")
    io.SetParameters(parameters)
    engine = io.Open(path, adios2.bindings.Mode.ReadRandomAccess)
    variable = io.InquireVariable(wanted.name)
    if wanted.step is None:
        values = np.empty(variable.Steps())
        variable.SetStepSelection((0, len(values)))
    else:
        values = np.empty([axis.stop - axis.start for axis in wanted.region])
        variable.SetStepSelection((wanted.step, 1))
        variable.SetSelection(([axis.start for axis in wanted.region], values.shape))
    engine.Get(variable, values, adios2.bindings.Mode.Sync)
    engine.Close()
    return values


def selection_and_values(what: str) -> tuple[Selection, NDArray[Any]]:
    if what in SLICES:
        return Selection("B", 1, SLICES[what]), wave(SLICES[what])
    blocks = {block.name: block.values for block in climate(0, 1)}
    if what == "history":
        return Selection("atm/scalar_0700", None), np.full(LONG_RUN, blocks["atm/scalar_0700"])
    last = Selection("atm/field_000", LONG_RUN - 1, (slice(0, CLIMATE_CELLS),))
    return last, blocks[last.name]


class Reading:
    """One read, with all that is not to be timed done beforehand or afterwards."""

    def __init__(self, library: str, path: str | Path, what: str, **options: str) -> None:
        read = read_bp5 if library == "bp5" else read_adios2
        module = importlib.import_module(library)
        selection, self.expected = selection_and_values(what)
        self._read = partial(read, module, str(path), selection, **options)

    def run(self) -> None:
        self._found = self._read()

    def check(self) -> None:
        np.testing.assert_equal(self._found.shape, self.expected.shape)
        np.testing.assert_allclose(self._found, self.expected, rtol=0, atol=1e-12)
