"""Every strategy and transport gives bp5 and ADIOS2 the same contents."""

import os

import numpy as np
import pytest

import bp5
from programs.mpi_strategies import METHODS, plan_of
from support import PROGRAMS
from support.arrays import assert_same, write_steps
from support.model import assert_matches_plan, predict

RANKS = [int(n) for n in os.environ.get("BP5_TEST_RANKS", "1 2 3 8").split()]


@pytest.mark.parametrize("ranks", RANKS)
def test_every_method(mpirun, adios2, tmp_path, ranks):
    mpirun(ranks, PROGRAMS / "mpi_strategies.py", tmp_path, timeout=280)
    paths = sorted(tmp_path.glob("*.bp"))
    assert len(paths) >= len(METHODS)
    for path, steps in zip(paths, adios2("read_step_by_step", *paths), strict=True):
        plan = plan_of(path.name.partition("-")[0], ranks)
        with bp5.open(path, verify=True) as run:
            assert_matches_plan(run, plan)
        for planned, (variables, _) in zip(plan, steps, strict=True):
            predictions = predict(planned)
            assert sorted(variables) == sorted(predictions), path.name
            for name, prediction in predictions.items():
                whole, blocks, *_ = variables[name]
                if prediction.values is not None:
                    assert_same(whole, prediction.values, f"{name} in {path.name}")
                elif blocks is not None:
                    for found, (_, wanted) in zip(blocks, prediction.blocks, strict=True):
                        assert_same(found, wanted, f"{name} in {path.name}")


def test_metadata_is_half_of_adios2s(mpirun, tmp_path, path):
    (tmp_path / "climate.py").write_text(
        """if True:
        import sys, numpy as np, bp5
        from mpi4py.MPI import COMM_WORLD as comm
        with bp5.open(sys.argv[1], "w", comm=comm, subfiles=1) as out, out.step() as step:
            for i in range(525):
                step.put(f"atm/field_{i:03}", np.ones(32), shape=128, start=32 * comm.rank)
            for i in range(1000):
                step[f"atm/scalar_{i:04}"] = i / 7
        """
    )
    mpirun(4, tmp_path / "climate.py", path)
    assert (path / "md.0").stat().st_size <= 268_392 / 2


def test_the_null_engine_checks_and_writes_nothing(path):
    with bp5.open(path, "w", engine="null") as out:
        for _ in range(2):
            with out.step() as step:
                step["a"] = np.ones(100_000)
                with pytest.raises(ValueError, match="outside the shape"):
                    step.put("b", np.ones(4), shape=3)
                with pytest.raises(TypeError, match="has the dtype float64"):
                    step["a"] = np.ones(100_000, int)
        assert out.step_count == 2
    assert not any(path.parent.iterdir())


def test_striping_elsewhere_than_on_lustre_gives_one_warning(path):
    with pytest.warns(RuntimeWarning, match="needs Lustre") as caught:
        write_steps(path, *[{"a": np.ones(2**14)}] * 2, stripe_count=-1, stripe_size="64KB")
    assert len(caught) == 1
    assert (path / "data.0").stat().st_size == 3 * 2**16 + 2**17 + 8


@pytest.mark.parametrize("mode", ["w", "a"])
def test_flattened_steps(path, mode):
    with bp5.open(path, mode, flatten_steps=True) as out:
        for half in range(2):
            with out.step() as step:
                step.put("a", [half + 1], shape=2, start=half)
    with bp5.open(path) as run:
        assert run["a"][...].tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"aggregation": "TwoLevelsShm"}, "did you mean 'TwoLevelShm'"),
        ({"aggregators": 2}, "cannot exceed the number of ranks"),
        ({"aggregation": "twolevelshm", "shm_size": 100}, "at least"),
        ({"aggregation": "TwoLevelShm", "transport": "mpiio"}, "cannot use"),
        ({"stripe_size": "100KB"}, "multiple of 64 KiB"),
        ({"alignment": "wide"}, "'wide'"),
        ({"engine": "ssc"}, "one of bp5, null, sst, hdf5, zarr"),
    ],
)
def test_bad_options_leave_the_old_dataset(path, options, cause):
    write_steps(path, {"n": 1})
    with pytest.raises(ValueError, match=cause):
        bp5.open(path, "w", **options)
    with bp5.open(path) as run:
        assert run["n"][0] == 1
