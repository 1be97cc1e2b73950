"""The simulation in docs/examples, judged by the physics in its output."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bp5
from support import ROOT

pytest.importorskip("numba")
image = pytest.importorskip("matplotlib.image")

EXAMPLES = ROOT / "docs" / "examples"
PARTICLES = 10_000
E, RHO = "/meshes/E/z", "/meshes/rho"
ID, X, V = (f"/particles/electrons/{name}" for name in ("id", "position/z", "momentum/z"))
OPTIONS = ("--particles", PARTICLES, "--iterations", 350)

RUN_WITHOUT_MPI = """
import os, runpy, sys
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
sys.modules["mpi4py"] = None
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def history(path):
    """Each component and each attribute of the iterations, with the iteration as its first axis."""
    found = {}
    with bp5.Series(path) as series:
        for index, iteration in series.iterations.items():
            values = {name: node[...] for name, node in iteration.walk() if node.has_values}
            for name, value in (values | iteration.attrs | {"index": index}).items():
                found.setdefault(name, []).append(value)
        return series.attrs | {name: np.array(values) for name, values in found.items()}


@pytest.fixture(scope="module")
def output(python, tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "serial.bp"
    assert "without MPI" in python(RUN_WITHOUT_MPI, EXAMPLES / "two_stream.py", path, *OPTIONS)
    return path


@pytest.fixture(scope="module")
def run(output):
    return history(output)


def test_the_seeded_mode_grows_at_the_rate_of_linear_theory(run):
    time = run["time"]
    amplitude = np.abs(np.fft.rfft(run[E])[:, run["wavelengths"]])
    linear = (time >= 12) & (time <= 21)
    rate, _ = np.polyfit(time[linear], np.log(amplitude[linear]), 1)
    assert rate == pytest.approx(1 / np.sqrt(8), rel=0.03)


def test_the_field_takes_energy_from_the_beams_and_the_sum_is_conserved(run):
    field, kinetic = run["field_energy"], run["kinetic_energy"]
    assert field.max() > 0.1 * kinetic[0]
    np.testing.assert_allclose(field + kinetic, kinetic[0], rtol=3e-3)


def test_particles_and_momentum_are_conserved(run):
    assert run[V].shape == (8, PARTICLES)
    np.testing.assert_array_equal(run[ID][-1], np.arange(PARTICLES))
    assert np.ptp(run[V].mean(axis=1)) < 1e-8


def test_the_field_obeys_gauss_law(run):
    field, rho = run[E][-1], run[RHO][-1]
    dx = run["length"] / len(field)
    np.testing.assert_allclose(np.diff(field) / dx, (rho[1:] + rho[:-1]) / 2, atol=1e-12)


def test_three_ranks_and_a_restart_on_one_give_the_bits_of_an_uninterrupted_run(
    run, mpirun, python, path
):
    script = EXAMPLES / "two_stream.py"
    mpirun(3, script, path, "--particles", PARTICLES, "--iterations", 270)
    python(RUN_WITHOUT_MPI, script, path, "--restart", "--iterations", 350)
    restarted = history(path)
    assert restarted.keys() == run.keys()
    for name in ("index", "time", "field_energy", E, RHO, ID, X, V):
        np.testing.assert_array_equal(restarted[name], run[name], name)
    with bp5.Series(path) as series:  # The checkpoint was that of step 200.
        chunks = [series.iterations[n].meshes["rho"].available_chunks() for n in (200, 205)]
    assert list(map(len, chunks)) == [3, 1]


def test_the_simulation_streams_to_a_live_plot(python, tmp_path):
    live, picture = tmp_path / "live.sst", tmp_path / "live.png"
    with ThreadPoolExecutor() as threads:
        plotting = threads.submit(python, RUN_WITHOUT_MPI, EXAMPLES / "live_plot.py", live, picture)
        python(RUN_WITHOUT_MPI, EXAMPLES / "two_stream.py", live, *OPTIONS[:3], 50)
    assert plotting.result().splitlines() == ["Drew iteration 0", "Drew iteration 50"]
    assert image.imread(picture).std() > 0.1


def test_the_plotting_script_draws_a_picture(output, python, tmp_path):
    picture = tmp_path / "picture.png"
    python(RUN_WITHOUT_MPI, EXAMPLES / "plot_two_stream.py", output, picture)
    coloured = np.ptp(image.imread(picture)[..., :3], axis=-1) > 0.1
    top, bottom = np.array_split(coloured, 2)
    panels = [*np.array_split(top, 3, axis=1), *np.array_split(bottom, 2, axis=1)]
    assert all(panel.mean() > 0.005 for panel in panels)
