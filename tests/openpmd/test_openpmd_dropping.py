"""A series that a script drops while it still holds one of its objects."""

import gc

import numpy as np
import pytest

import bp5
import bp5.openpmd as io

NAMES = ["a.bp", "a_%T.bp", "a.h5", "a_%T.json"]


def declared_component(path):
    mesh = io.Series(path, "w").iterations[0].meshes["E"]
    return mesh["x"].reset_dataset(io.Dataset("f8", [3]))


def stored(path):
    with io.Series(path) as series:
        return series.iterations[0].meshes["E"]["x"][:].tolist()


@pytest.mark.parametrize("name", NAMES)
def test_a_child_keeps_its_series_open_until_it_is_collected(tmp_path, capsys, name):
    component = declared_component(tmp_path / name)
    gc.collect()
    component[:] = [1, 2, 3]
    del component
    with pytest.warns(ResourceWarning, match="never closed"):
        gc.collect()
    assert stored(tmp_path / name) == [1, 2, 3]
    assert not capsys.readouterr().err
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", NAMES)
def test_opening_it_again_closes_it(tmp_path, name):
    component = declared_component(tmp_path / name)
    component[:] = [1, 2, 3]
    with pytest.warns(ResourceWarning, match="never closed"):
        assert stored(tmp_path / name) == [1, 2, 3]
    with pytest.raises(io.ErrorWrongAPIUsage, match="closed"):
        component[:] = [4, 5, 6]


def test_what_is_whole_is_published_at_once(path):
    series = io.Series(path, "w")
    iteration = series.iterations[0]
    iteration.meshes["E"]["x"] = np.ones(3)
    del series
    with bp5.open(path) as run:
        assert run.steps[0]["/data/meshes/E/x"][:].tolist() == [1, 1, 1]
    iteration.meshes["E"]["x"][0] = 5
    with pytest.warns(ResourceWarning):
        assert stored(path) == [5, 1, 1]


def test_it_is_closed_at_exit(path, python):
    python(
        "import bp5\n"
        f"iteration = bp5.Series({str(path)!r}, 'w').iterations[0]\n"
        "iteration.meshes['E']['x'] = [1.0, 2.0]\n"
    )
    assert stored(path) == [1, 2]
    assert bp5.open(path).refresh() == "closed"
