"""Access.read_write."""

import h5py
import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from bp5.analysis import differences, open_snapshots
from support.arrays import assert_same, counting
from support.small_series import INDICES, write_series

pytestmark = pytest.mark.filterwarnings("ignore:.*keeps the earlier copy")


@pytest.fixture(params=["run.bp", "data_%T.bp", "run.h5", "data_%T.h5", "run.json"])
def place(request, tmp_path):
    return write_series(tmp_path / request.param)


def updating(place):
    return io.Series(place, io.Access.read_write)


def changes_in(place):
    fresh = write_series(place.parent / "fresh" / place.name)
    with open_snapshots(fresh) as a, open_snapshots(place) as b:
        return [(found.step, found.kind, found.name) for found in differences(a, b)]


def test_looking_writes_no_copy(place):
    def size():
        files = (file for file in place.parent.rglob("*") if file.name != "profiling.json")
        return sum(file.stat().st_size for file in files if file.is_file())

    before = size()
    with updating(place) as series:
        assert (list(series.iterations), series.author) == (INDICES, "Zoë")
        assert [iteration.time for iteration in series.read_iterations()] == [0, 5, 10]
        assert_same(series.write_iterations()[50].meshes["E"]["x"][...], counting(4, 6) + 50)
        table = series.iterations[50].particles["electrons"].to_df()
        assert table["positionOffset_x"].tolist() == [0.5] * 5
    assert size() == before


def test_only_what_is_changed_changes(place):
    with updating(place) as series:
        iteration = series.iterations[50]
        x = iteration.meshes["E"]["x"]
        x[1] = -x[1]
        with pytest.raises(io.ErrorWrongAPIUsage, match="close the iteration"):
            x[1]
        iteration.meshes["rho"] = np.ones(2)
        iteration.delete_attribute("flag")
        iteration.close()
        assert series.iterations[50].meshes["E"]["x"][:, 0].tolist() == [50, -56, 62, 68]
        del series.iterations[100].particles["electrons"]["positionOffset"]["z"]
        series.iterations[150].time = 15.0
    assert changes_in(place) == [
        (50, "attribute", "flag"),
        (50, "values", "meshes/E/x"),
        (50, "missing", "meshes/rho"),
        (100, "missing", "particles/electrons/positionOffset/z"),
        (150, "missing", None),
    ]


def test_a_component_grows(place):
    with updating(place) as series:
        weighting = series.iterations[50].particles["electrons"]["weighting"]
        weighting.reset_dataset(io.Dataset([6]))
        with pytest.raises(io.ErrorWrongAPIUsage, match="close the iteration"):
            weighting[:]
    grown = io.Series(place).iterations[50].particles["electrons"]["weighting"]
    unwritten = np.nan if str(place).endswith(".json") else 0  # JSON has a null there.
    np.testing.assert_array_equal(grown[:], [1] * 5 + [unwritten])


def test_an_exception_leaves_the_stored_copy(place):
    with pytest.raises(ZeroDivisionError), updating(place) as series:  # noqa: PT012
        series.iterations[50].meshes["E"]["x"][0] = 0
        raise ZeroDivisionError
    assert changes_in(place) == []


def test_what_another_code_has_put_into_hdf5_stays(tmp_path):
    with h5py.File(place := write_series(tmp_path / "run.h5"), "r+") as file:
        file["data/50/fields/single"], file["data/50/own/table"] = 44, [1, 2]
    with updating(place) as series:
        series.iterations[50].meshes["single"][0] = 45
    with h5py.File(place) as file:
        assert file["data/50/fields/single"][:].tolist() == [45]
        assert file["data/50/own/table"][:].tolist() == [1, 2]


def test_a_missing_series_is_not_made(path):
    with pytest.raises(FileNotFoundError):
        updating(path)
    assert not path.exists()


def test_a_joined_component_keeps_its_rows(path):
    with bp5.Series(path, "w") as series:
        ids = series.iterations[0].particles["e"]["id"]
        ids.reset_dataset(io.Dataset("i8", [io.Dataset.JOINED_DIMENSION]))
        ids[:], ids[:] = [1, 2], [3]
    with updating(path) as series:
        with pytest.raises(bp5.UnsupportedError, match="joined"):
            series.iterations[0].particles["e"]["id"][1] = 7
        series.iterations[0].time = 2.0
    iteration = io.Series(path).iterations[0]
    assert (iteration.time, iteration.particles["e"]["id"][:].tolist()) == (2, [1, 2, 3])


def test_objects_stay_good_after_their_iteration_is_closed(place):
    with updating(place) as series:
        x = series.iterations[50].meshes["E"]["x"]
        for row in (0, 1):
            x[row] = 0
            series.iterations[50].close()
            assert series.iterations[50].open().meshes["E"]["x"][row, 1] == 0
        series.iterations[50].close()
        x.unit_SI = 2.0
        with pytest.raises(bp5.UnsupportedError, match="author"):
            series.delete_attribute("author")
    x = io.Series(place).iterations[50].meshes["E"]["x"]
    assert (x.unit_SI, x[:, 0].tolist()) == (2, [0, 0, 62, 68])


def test_a_discarded_change_does_not_come_back(place):
    with updating(place) as series:
        with pytest.raises(ZeroDivisionError), series.iterations[50] as iteration:  # noqa: PT012
            iteration.time = 1.0
            raise ZeroDivisionError
        with pytest.raises(io.ErrorWrongAPIUsage, match="discarded"):
            iteration.time = 2.0
        series.iterations[50].dt = 3.0
    assert changes_in(place) == [(50, "attribute", "dt")]


def test_one_dataset_warns_of_its_earlier_copy_and_conversion_drops_it(path):
    with pytest.warns(UserWarning, match="earlier copy"), updating(write_series(path)) as series:
        series.iterations[0].time = 1.0
    copy = bp5.convert(path, path.with_name("copy_%T.bp")).target
    assert len(bp5.open(path.with_name("copy_0.bp")).steps) == 1
    assert io.Series(copy).iterations[0].time == 1


@pytest.mark.parametrize("suffix", ["bp", "h5", "json"])
def test_a_member_keeps_its_own_root_attributes(tmp_path, suffix):
    for index, author in enumerate("ab"):
        with io.Series(pattern := tmp_path / f"s_%T.{suffix}", "w") as series:
            series.author, series.iterations[index].time = author, 1.0
    with updating(pattern) as series:
        series.machine, series.iterations[0].time = "here", 2.0
    first = io.Series(tmp_path / f"s_0.{suffix}")
    assert (first.author, first.machine, first.iterations[0].time) == ("a", "here", 2)


def test_an_hdf5_member_keeps_its_other_contents_its_link_and_its_mode(tmp_path):
    pattern, member = write_series(tmp_path / "s_%T.h5"), tmp_path / "s_0.h5"
    member.symlink_to(member.rename(tmp_path / "elsewhere.h5"))
    with h5py.File(member, "r+") as file:
        file["notes"] = "text"
    member.chmod(0o600)
    with updating(pattern) as series:
        series.iterations[0].time = 2.0
    with h5py.File(tmp_path / "elsewhere.h5") as file:
        assert (file["notes"][()], file["data/0"].attrs["time"]) == (b"text", 2)
    assert member.stat().st_mode & 0o777 == 0o600


def test_what_a_copy_would_lose_is_refused(tmp_path):
    with h5py.File(padded := write_series(tmp_path / "run.h5"), "r+") as file:
        file.move("data/50", "data/050")
    with updating(padded) as series, pytest.raises(bp5.UnsupportedError, match="padded"):
        series.iterations[50]
    pattern = write_series(tmp_path / "s_%T.bp")
    with bp5.open(tmp_path / "s_0.bp", "a") as out, out.step() as step:
        step["/rankTable"] = np.ones(2)
    with pytest.raises(bp5.UnsupportedError, match="rankTable"), updating(pattern) as series:
        series.iterations[0].time = 1.0
    assert "/rankTable" in bp5.open(tmp_path / "s_0.bp")
