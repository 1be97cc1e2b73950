"""``species.select``: whole particles in SI units, from the blocks that can match."""

from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from bp5.analysis import Field, _particles
from support.analysis import WAKEFIELD

C = 299_792_458.0


def store(component, values, cuts, unit=1.0):
    component.reset_dataset(io.Dataset(values.dtype, values.shape))
    component.unit_SI = unit
    for start, stop in pairwise(cuts):
        component.store_chunk(values[start:stop], [start])


@pytest.fixture
def written(path):
    """Takes a function that fills a species, or its records, and returns the species as read."""
    with ExitStack() as stack:

        def write(content):
            with io.Series(path, "w") as series:
                particles = series.iterations[0].particles
                if callable(content):
                    content(particles["e"])
                else:
                    particles["e"] = content
            return stack.enter_context(io.Series(path)).iterations[0].particles["e"]

        yield write


@pytest.fixture
def reads(monkeypatch):
    """The rows of each read that gives values."""
    seen, read = [], Field.read

    def spy(field, ranges):
        if field.arrays and ranges[0]:
            seen.append(ranges[0])
        return read(field, ranges)

    monkeypatch.setattr(Field, "read", spy)
    return seen


def test_a_warpx_beam():
    with io.Series(WAKEFIELD / "openpmd_%T.bp5") as series:
        particles = series.iterations[60].particles
        every, found = particles["beam"].to_df(), particles["beam"].select("uz > 500 and z < 8e-6")
        nothing = particles["positrons"].select("gamma > 1")
    u = {axis: every[f"momentum_{axis}"] / (every.mass * C) for axis in "xyz"}
    mask = (u["z"] > 500) & (every.position_z < 8e-6)
    assert 0 < len(found) < len(every)
    assert list(found) == list(nothing) == [*every, "x", "y", "z", "ux", "uy", "uz", "gamma"]
    assert found[list(every)].equals(every[mask])
    np.testing.assert_allclose(found.gamma, np.sqrt(1 + sum(p**2 for p in u.values()))[mask])
    assert nothing.empty


@pytest.mark.parametrize("seed", range(6))
def test_skipping_loses_no_match(written, monkeypatch, seed):
    monkeypatch.setattr(_particles, "_PIECE_ROWS", 37)
    rng, length = np.random.default_rng(seed), 120

    def fill(species):
        for record, key, dtype, unit in [
            ("position", "z", "f4", -0.3),
            ("positionOffset", "z", "i4", 0.1),
            ("momentum", "x", "f8", C),
            ("momentum", "z", "f8", -C),
            ("mass", io.Record.SCALAR, "u1", 1.0),
            ("weighting", io.Record.SCALAR, "f8", 1.0),
        ]:
            values = np.sort(rng.normal(0, 9, length))
            values = (abs(values) if dtype == "u1" else values).astype(dtype)
            if values.dtype.kind == "f" and seed % 2:
                values[rng.integers(0, length, 3)] = np.nan, np.inf, -np.inf
            cuts = sorted({0, length, *rng.integers(0, length, 12).tolist()})
            store(species[record][key], values, cuts[1:-1] if seed > 3 else cuts, unit)
        species["momentum"].macro_weighted, species["momentum"].weighting_power = 1, seed % 3

    species = written(fill)
    every = species.select("z < 0 or not z < 0", use_index=False)
    assert len(every) == length
    for name in ("z", "uz", "gamma", "position_z", "mass"):
        for value in rng.choice(every[name][np.isfinite(every[name])], 3).tolist():
            for form in ("{} > {}", "{} <= {}", "{} == {}", "not {} < {}"):
                text = form.format(name, value)
                assert list(species.select(text, []).index) == list(every.query(text).index), text


@pytest.mark.parametrize("text", ["45 <= uz < 47", "45 < gamma < 47", "-46 <= z <= -45"])
def test_only_blocks_that_can_match_are_read(written, reads, text):
    def fill(species):
        store(species["momentum"]["z"], np.arange(100.0) * C, range(0, 101, 10))
        store(species["position"]["z"], np.arange(100.0), [0, 42, 48, 100], unit=-1.0)
        species["mass"], species["positionOffset"] = 1.0, {"z": 0.0}

    assert list(written(fill).select(text).index) == [45, 46]
    assert all(rows.start >= 40 and rows.stop <= 50 for rows in reads)


def test_reads_are_bounded_and_need_no_min_max(written, reads, monkeypatch):
    species = written({"position": {"x": np.arange(100.0)}, "id": np.arange(100)})
    monkeypatch.setattr(_particles, "_PIECE_ROWS", 16)
    monkeypatch.setattr(Field, "has_bounds", False)
    for name in ("boxes", "bounds", "block_bounds"):
        monkeypatch.delattr(Field, name)
    assert list(species.select("x > 10 and id < 90").id) == list(range(11, 90))
    assert max(map(len, reads)) <= 16


def test_blocks_that_overlap(written):
    def fill(species):
        store(species["a"], np.arange(1.0, 11), [0, 8])
        species["a"].store_chunk(np.array([50.0]), [2])

    species = written(fill)
    assert list(species.select("a == 50 or a == 7 or a == 0").index) == [2, 6, 8, 9]


def test_lossy_values_may_leave_their_bounds(path):
    pytest.importorskip("zfpy")
    values = np.random.default_rng(0).random(4096)
    options = {
        "adios2": {"dataset": {"operators": [{"type": "zfp", "parameters": {"accuracy": "0.5"}}]}}
    }
    with io.Series(path, "w", options=options) as series:
        store(series.iterations[0].particles["e"]["a"], values, range(0, 4097, 1024))
    with io.Series(path) as series:
        species = series.iterations[0].particles["e"]
        lossy = species["a"][:]
        assert lossy.min() < values.min() or lossy.max() > values.max()
        for row in (lossy.argmin(), lossy.argmax()):
            assert row in species.select(f"a == {lossy[row]}").index


@pytest.mark.parametrize(
    ("momentum", "mass", "uz"), [(0, 0, 4), (1, 0, 2), (0, 1, 8), (1, 1, 4), (2, 0, 1)]
)
def test_macro_weighted_records(written, momentum, mass, uz):
    def fill(species):
        species["momentum"], species["mass"] = {"z": np.full(2, 12 * C)}, 3.0
        species["weighting"] = np.full(2, 2.0)
        for name, exponent in [("momentum", momentum), ("mass", mass)]:
            species[name].macro_weighted = int(exponent > 0)
            species[name].weighting_power = exponent or 1

    assert list(written(fill).select("uz > 0", ["uz"]).uz) == [uz, uz]


@pytest.mark.parametrize("mass", [{}, {"mass": 0.0}])
def test_massless_species(written, mass):
    species = written({"momentum": {"z": np.arange(3.0)}, **mass})
    assert list(species.select("momentum_z > 1")) == [*mass, "momentum_z"]
    with pytest.raises(ValueError, match="has no mass, and so no gamma: use momentum_z"):
        species.select("gamma > 1")


def test_ids_stay_exact_and_constants_fill_every_row(written):
    species = written({"id": np.arange(3, dtype="u8") + np.uint64(2**63), "charge": -1.0})
    assert list(bp5.select_particles(species, f"id == {2**63 + 1}", "id").id) == [2**63 + 1]
    assert list(species.select("charge < 0", ["charge"]).charge) == [-1] * 3
    assert species.select("charge > 0").dtypes.equals(species.to_df().dtypes)


def test_bad_requests(written):
    species = written({"a": np.ones(3), "b": np.ones(4), "c": np.ones(3, complex)})
    for arguments, error, message in [
        (("uz > 1", []), KeyError, "no column 'uz'; it has: a, b, c"),
        (("a > 1", ["d"]), KeyError, "no column 'd'"),
        (("a >", []), ValueError, "needs a number"),
        (("a > 1", ["b"]), ValueError, "of one length"),
        (("c > 1", []), ValueError, "no real numbers"),
        ((None,), TypeError, "must be a text"),
    ]:
        with pytest.raises(error, match=message):
            species.select(*arguments)
    with pytest.raises(TypeError, match="species is needed"):
        bp5.select_particles("run.bp", "a > 1")
