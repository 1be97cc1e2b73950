"""The methods of writing, for plain datasets and series, chosen with no change to the script."""

import threading

import h5py
import numpy as np
import pytest
import zarr

import bp5
from bp5._tasks import operation as _operation
from support.arrays import assert_same, counting, file_size_limit, write_steps

OPENERS = {"hdf5": (".h5", h5py.File), "zarr": (".zarr", zarr.open)}


def write_series(pattern, indices=(0, 1, 2), size=4):
    with bp5.Series(pattern, "w") as series:
        for n, index in enumerate(indices):
            with series.write_iterations()[index] as iteration:
                iteration.meshes["rho"] = np.full(size, float(n))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".toml")


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.setenv("BP5_CONFIG", str(tmp_path / "io.toml"))
    return (tmp_path / "io.toml").write_text


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("engine", OPENERS)
def test_converting_on_close(path, configure, engine, is_async):
    configure(f"engine = '{engine}'")
    suffix, opener = OPENERS[engine]
    for _ in range(2):
        write_steps(path, *({"a": a} for a in counting(3, 4)), async_write=is_async)
    assert names_in(path.parent) == ["run" + suffix]
    assert_same(opener(path.with_suffix(suffix), mode="r")["a"][...], counting(3, 4))
    with pytest.raises(FileExistsError):
        bp5.open(path, "x")
    with pytest.raises(ValueError, match="cannot append"):
        bp5.open(path, "a")


def test_converting_reports_inconsistent_blocks(path):
    out = bp5.open(path, "w", engine="hdf5")
    with out.step() as step:
        step.put("a", [1, 2], shape=3)
        step.put("a", [3, 4], shape=3, start=1)
    with pytest.warns(RuntimeWarning, match="overlap"):
        out.close()


@pytest.mark.parametrize("engine", OPENERS)
def test_converting_under_mpi(mpirun, tmp_path, engine):
    (tmp_path / "job.py").write_text(
        f"""if True:
        import bp5
        from mpi4py.MPI import COMM_WORLD as comm
        with bp5.open("run.bp", "w", comm=comm, engine="{engine}") as out, out.step() as step:
            step.put("a", [comm.rank], shape=bp5.JOINED)
        """
    )
    mpirun(2, "job.py", cwd=tmp_path)
    suffix, opener = OPENERS[engine]
    assert opener(tmp_path / f"run{suffix}", mode="r")["a"][...].tolist() == [[0, 1]]


@pytest.mark.parametrize(("name", "last"), [("s.bp5", "s.h5"), ("s_%T.bp5", "s_2.h5")])
def test_a_series_takes_the_engine(tmp_path, configure, name, last):
    configure("engine = 'null'")
    write_series(tmp_path / name)
    assert names_in(tmp_path) == []
    configure("engine = 'hdf5'")
    write_series(tmp_path / name)
    assert names_in(tmp_path)[-1] == last
    assert all(name.endswith(".h5") for name in names_in(tmp_path))
    with h5py.File(tmp_path / last) as file:
        assert file["data/2/meshes/rho"][...].tolist() == [2] * 4


@pytest.mark.parametrize("name", ["s.bp5", "s_%T.bp5"])
def test_an_asynchronous_series(tmp_path, monkeypatch, name):
    monkeypatch.setenv("BP5_ASYNC", "1")
    write_series(tmp_path / name, [0, 5, 5, 5, 7])
    with bp5.Series(tmp_path / name) as series:
        found = {index: it.meshes["rho"][0] for index, it in series.iterations.items()}
    assert found == {0: 0, 5: 3, 7: 4}
    assert not [name for name in names_in(tmp_path) if name.startswith(".")]


def test_a_member_closes_in_the_background(tmp_path):
    gate = threading.Event()
    _operation.start(tmp_path / ".s_0.bp5.new", "gate", {}, lambda: gate.wait(60))
    with bp5.Series(tmp_path / "s_%T.bp5", "w", async_write=True) as series:
        with series.write_iterations()[0] as iteration:
            iteration.meshes["rho"] = np.ones(4)
        assert not (tmp_path / "s_0.bp5").exists()
        gate.set()
    assert names_in(tmp_path) == ["s_0.bp5"]


def test_a_member_that_fails_in_the_background_keeps_its_earlier_copy(tmp_path, monkeypatch):
    write_series(tmp_path / "s_%T.bp5", [0])
    monkeypatch.setenv("BP5_ASYNC", "1")
    with file_size_limit(2**20), pytest.raises(OSError, match="too large"):
        write_series(tmp_path / "s_%T.bp5", [0], size=2**18)
    with bp5.Series(tmp_path / "s_%T.bp5") as series:
        assert series.iterations[0].meshes["rho"].shape[0] == 4
