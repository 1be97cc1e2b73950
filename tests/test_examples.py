"""The simulation in docs/examples, judged by the physics in its output."""

from pathlib import Path

import numpy as np
import pytest

import bp5

pytest.importorskip("numba")
image = pytest.importorskip("matplotlib.image")

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
PARTICLES = 10_000
OPTIONS = ("--particles", PARTICLES, "--iterations", 350)

RUN_WITHOUT_MPI = """
import os, runpy, sys
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
sys.modules["mpi4py"] = None
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def run(python, tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "serial.bp"
    assert "without MPI" in python(RUN_WITHOUT_MPI, EXAMPLES / "two_stream.py", path, *OPTIONS)
    with bp5.open(path) as reader:
        yield reader


def test_the_seeded_mode_grows_at_the_rate_of_linear_theory(run):
    time = run["time"][:]
    amplitude = np.abs(np.fft.rfft(run["fields/E"][:])[:, run.attrs["wavelengths"]])
    linear = (time >= 12) & (time <= 21)
    rate, _ = np.polyfit(time[linear], np.log(amplitude[linear]), 1)
    assert rate == pytest.approx(1 / np.sqrt(8), rel=0.03)


def test_the_field_takes_energy_from_the_beams_and_the_sum_is_conserved(run):
    field, kinetic = run["energy/field"][:], run["energy/kinetic"][:]
    assert field.max() > 0.1 * kinetic[0]
    np.testing.assert_allclose(field + kinetic, kinetic[0], rtol=3e-3)


def test_particles_and_momentum_are_conserved(run):
    assert list(run["electrons/v"].steps) == list(range(0, 71, 10))
    np.testing.assert_array_equal(run["electrons/id"][-1], np.arange(PARTICLES))
    assert np.ptp(run["electrons/v"][:].mean(axis=1)) < 1e-8


def test_the_field_obeys_gauss_law(run):
    field, rho = run["fields/E"][-1], run["fields/rho"][-1]
    dx = run.attrs["length"] / len(field)
    np.testing.assert_allclose(np.diff(field) / dx, (rho[1:] + rho[:-1]) / 2, atol=1e-12)


def test_three_ranks_give_the_same_bits_as_one(run, mpirun, path):
    mpirun(3, EXAMPLES / "two_stream.py", path, *OPTIONS)
    with bp5.open(path) as parallel:
        for name in ("fields/E", "fields/rho", "electrons/id", "electrons/x", "electrons/v"):
            assert len(parallel.steps[0][name].blocks) == 3
            np.testing.assert_array_equal(parallel[name][:], run[name][:], name)


def test_the_plotting_script_draws_a_picture(run, python, tmp_path):
    picture = tmp_path / "picture.png"
    python(RUN_WITHOUT_MPI, EXAMPLES / "plot_two_stream.py", run.path, picture)
    coloured = np.ptp(image.imread(picture)[..., :3], axis=-1) > 0.1
    top, bottom = np.array_split(coloured, 2)
    panels = [*np.array_split(top, 3, axis=1), *np.array_split(bottom, 2, axis=1)]
    assert all(panel.mean() > 0.005 for panel in panels)
