"""CuPy's kernels take float32 subnormals for zero, and bp5 keeps them all the same."""

import numpy as np
import pytest

import bp5
from bp5.device import locate
from support.arrays import assert_same, sample
from support.devices import flush_subnormals, shrink_tiles, stored, to_device

pytestmark = pytest.mark.device


@pytest.fixture(autouse=True)
def _as_on_a_gpu(monkeypatch):
    shrink_tiles(monkeypatch)
    flush_subnormals(monkeypatch)


@pytest.mark.parametrize(
    "few", [[1e-40, 3e-42], [-1e-45, 0], [0, 5, -2e-39], [-7, 1e-41, np.nan], [-1e-40, -2e-40]]
)
def test_bounds(tmp_path, few):
    values = np.repeat(np.array(few, "f4"), 400)
    array = stored(tmp_path / "run.bp", to_device(values))
    assert array.minmax == (np.nanmin(values), np.nanmax(values))
    assert_same(array[...], values)


@pytest.mark.parametrize(("dtype", "wanted"), ["fd", "df", "FD", "DF", "fD", "dF", "fF"])
def test_casts(dtype, wanted):
    ties = np.array([0.5, 1.5, -2.5, 2**23 - 0.5, 2**23 - 1]) * 2.0**-149
    edges = [*ties, 0, -0.0, 1e-300, 1, np.inf, -np.inf, np.nan]
    noise = sample((20, len(edges)), dtype.replace("f", "d").replace("F", "D"))
    values = np.vstack([noise * np.logspace(-47, -36, len(edges)), edges]).astype(dtype)
    found = locate(to_device(values, "F")).astype(np.dtype(wanted)).get()
    assert_same(found, values.astype(wanted))
    assert_same(np.signbit(found.real[:, :-1]), np.signbit(values.real[:, :-1]))


def test_a_subnormal_is_no_integer(tmp_path):
    with bp5.Series(tmp_path / "run.bp", "w") as series:
        component = series.iterations[0].meshes["E"]["x"]
        component.reset_dataset(bp5.openpmd.Dataset("i4", [2]))
        with pytest.raises(TypeError, match="cannot hold"):
            component.store_chunk(to_device(np.array([1, 1e-40], "f4")))
        component.store_chunk(to_device(np.array([1, 0], "f4")))
