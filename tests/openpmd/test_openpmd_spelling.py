"""A misspelt property is refused, since nothing would store it."""

import sys

import numpy as np
import pytest

import bp5
from support.processes import run_process


@pytest.fixture
def nodes(path):
    with bp5.Series(path, "w") as series, series.iterations[0] as iteration:
        mesh = iteration.meshes["E"]
        mesh["x"] = np.ones(2)
        yield {"series": series, "iteration": iteration, "mesh": mesh, "component": mesh["x"]}


@pytest.mark.parametrize(
    ("node", "name", "advice"),
    [
        ("component", "unitSI", "'unit_SI'"),
        ("component", "unit_si", "'unit_SI'"),
        ("component", "unit_dimension", "set_attribute"),
        ("mesh", "gridSpacing", "'grid_spacing'"),
        ("mesh", "axis_label", "'axis_labels'"),
        ("mesh", "field_smoothing", "'fieldSmoothing'"),
        ("iteration", "tiem", "'time'"),
        ("series", "autor", "'author'"),
        ("series", "iterationEncoding", "'iteration_encoding'"),
    ],
)
def test_a_misspelt_property_is_refused(nodes, node, name, advice):
    with pytest.raises(AttributeError, match=advice):
        setattr(nodes[node], name, 1e9)
    assert not hasattr(nodes[node], name)


def test_other_names_are_the_callers_own(nodes):
    for node in nodes.values():
        node.my_cache = node.data = 1
        assert (node.my_cache, node.data) == (1, 1)


def test_a_script_without_mistakes_never_loads_the_slow_check(tmp_path):
    script = """
import sys, bp5
with bp5.Series("s.bp", "w") as series, series.iterations[0] as iteration:
    iteration.time = 1.0
    iteration.particles["e"] = {"weighting": [1.0]}
with bp5.Series("s.bp") as series:
    print(series.iterations[0].particles["e"]["weighting"][0])
print([name for name in sys.modules if name.endswith("spelling")])
"""
    assert run_process([sys.executable, "-c", script], cwd=tmp_path).split() == ["1.0", "[]"]
