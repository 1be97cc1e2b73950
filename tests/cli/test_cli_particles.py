"""``bp5 plot`` of particles, of azimuthal modes and of tall domains."""

from itertools import pairwise

import numpy as np
import pytest

import bp5.openpmd as io
from bp5.analysis import _particles
from support.analysis import WAKEFIELD
from support.arrays import write_steps


def image_of(axes):
    return axes.collections[0].get_array().filled(0)


def write_species(path, **records):
    with io.Series(path, "w") as series:
        series.iterations[0].particles["e"] = records
    return path


def test_phase_space_is_weighted_and_read_in_pieces(plot, path, monkeypatch):
    monkeypatch.setattr(_particles, "_PIECE_ROWS", 64)
    z, a, weights = np.random.default_rng(0).random((3, 500))
    a[7] = np.nan
    axes = plot(write_species(path, position={"z": z}, a=a, weighting=weights), "e", "z:a")
    z, a, weights = np.delete([z, a, weights], 7, axis=1)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("z", "a")
    np.testing.assert_allclose(image_of(axes), np.histogram2d(a, z, 32, weights=weights)[0])


@pytest.mark.parametrize("values", [[1.0, 1.0, 2.0], [5.0] * 3, [0.0] * 3])
def test_a_spectrum_without_weights_counts_particles(plot, path, values):
    axes = plot(write_species(path, a=np.array(values)), "e", "a", "--log")
    assert axes.patches[0].get_data().values.sum() == 3
    assert (axes.get_ylabel(), axes.get_yscale()) == ("macroparticles per bin", "log")


def test_the_file_is_named_after_species_and_quantities(cli, tmp_path):
    assert cli("plot", WAKEFIELD, "beam", "z:uz", "-s", "30", "-o", tmp_path).rows
    assert (tmp_path / "beam_z_uz.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bean uz", "found: beam, electrons, positrons"),
        ("beam pz", "no column 'pz'"),
        ("beam x:y:z", "one quantity or two"),
        ("beam z:", "one quantity or two"),
        ("positrons uz", "no particles"),
        ("beam uz --history", "particles take --step"),
        ("E/x --theta 1", "thetaMode"),
        ("E/x --theta nan", "an angle"),
    ],
)
def test_bad_requests(cli, words, message):
    cli("plot", WAKEFIELD, *words.split()).assert_error(message)


@pytest.mark.parametrize("sign", ["+", "-"])
def test_modes_are_summed_at_an_angle(plot, path, sign):
    modes = np.random.default_rng(0).random((5, 3, 4))
    with io.Series(path, "w") as series:
        meshes = series.iterations[0].meshes
        meshes["rho"] = modes
        meshes["rho"].geometry, meshes["rho"].axis_labels = "thetaMode", ["r", "z"]
        meshes["rho"].geometry_parameters = f"m=3;imag={sign}"
    turn = np.exp(-0.7j if sign == "+" else 0.7j)
    wanted = modes[0] + sum((modes[2 * m - 1] + 1j * modes[2 * m]) * turn**m for m in (1, 2)).real
    np.testing.assert_allclose(image_of(plot(path, "rho", "--theta", "0.7")), wanted)
    line = plot(path, "rho[:, 1]", "--theta", "0.7").lines[0]
    np.testing.assert_allclose(line.get_ydata(), wanted[1])
    highest = plot(path, "rho", "--theta", "0.7", "--history").lines[0]
    np.testing.assert_allclose(highest.get_ydata(), [wanted.max()])
    np.testing.assert_array_equal(image_of(plot(path, "rho[2]")), modes[2])


@pytest.mark.parametrize("cells", [10, 14, 20])
def test_labels_of_a_tall_domain_are_apart(plot, path, cells):
    with io.Series(path, "w") as series:
        meshes = series.iterations[0].meshes
        meshes["rho"] = np.random.default_rng(0).random((39, cells)) * 1e12
        mesh = meshes["rho"]
        mesh.axis_labels, mesh.grid_spacing = ["z", "x"], [2e-5, 2e-5]
        mesh.grid_global_offset = [0, -cells * 1e-5]
    axes = plot(path, "rho")
    axes.figure.draw_without_rendering()
    low, high = axes.get_xlim()
    labels = [text for text in axes.get_xticklabels() if low <= text.get_position()[0] <= high]
    labels += [axes.title, axes.figure.axes[1].yaxis.get_offset_text()]
    assert len(labels) >= 4
    assert not any(a.overlaps(b) for a, b in pairwise(t.get_window_extent() for t in labels))


@pytest.mark.parametrize(
    ("words", "aspect"), [("a", 1), ("a[::2]", 1), ("a[:2]", "auto"), ("a[0,:2] -t", "auto")]
)
def test_cells_are_square_unless_the_image_is_thin_or_a_history(plot, path, words, aspect):
    write_steps(path, *[{"a": np.ones((8, 16))}] * 2)
    assert plot(path, *words.split()).get_aspect() == aspect
