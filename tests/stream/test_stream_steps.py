"""What a stream's readers get, within one process."""

import pickle
import stat

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from support.arrays import assert_same, counting, sample
from support.background import add
from support.model import assert_step_matches, write_plan
from support.plans import PLANS


def writer_with(live, count=1, **options):
    """A writer, and so many readers that it has taken on."""
    out = bp5.open(live, "w", readers=0, **options)
    readers = [bp5.open(live) for _ in range(count)]
    catch_up(out)
    return out, *readers


def catch_up(out):
    """Once it has answered one more reader, the writer has heard what the others had sent."""
    bp5.open(out.path).close()


def numbers(reader):
    with reader:
        return [step.index for step in reader.follow(20)]


@pytest.mark.parametrize("options", [{}, {"compression": "blosc"}], ids=str)
@pytest.mark.parametrize("name", PLANS)
def test_every_kind_of_variable(live, beside, name, options):
    plan, attrs = PLANS[name](1), {}
    beside(write_plan, live, plan, **options)
    with bp5.open(live, timeout=20) as run:
        for step, planned in zip(run.follow(20), plan, strict=True):
            assert_step_matches(step, planned, attrs := attrs | planned.attrs)
        assert (run.format, run.refresh(), len(run.steps)) == ("SST", "closed", 0)
    assert not list(live.parent.iterdir())


def test_selections_bounds_and_types_that_bp5_lacks(live, beside):
    values = counting(3000, 1500)

    def write():
        with bp5.open(live, "w") as out, out.step() as step:
            step["large"], step["half"] = np.asfortranarray(values), sample(9, "f2")
            step.put("rough", values[:64], compression=bp5.Zfp(rate=8, chunk_size="64kB"))
            step["gaps"] = np.array([np.nan, 2.0])

    beside(write)
    with bp5.open(live, timeout=20) as run:
        step = next(run.follow())
        for index in (..., np.s_[5:9], np.s_[::100, 7], np.s_[[3, 2999], ::-3]):
            assert_same(step["large"][index], values[index])
        assert_same(run["half"][0], sample(9, "f2"))
        assert step["gaps"].minmax == (2, 2)
        assert (step["rough"].may_be_lossy, step["large"].may_be_lossy) == (True, False)
        np.testing.assert_allclose(step["rough"][...], values[:64], atol=1)


def test_a_released_step_raises(live, beside):
    out, run = writer_with(live)
    out.attrs["unit"] = "m"
    add(out, np.zeros(3))
    add(out, np.ones(3))
    with run:
        steps = run.follow()
        first = next(steps)
        [(name, array)] = first.items()
        assert_same(next(steps)[name][:], np.ones(3))
        for use in (
            lambda: array[:],
            lambda: first[name],
            lambda: first.attrs["unit"],
            first.__len__,
        ):
            with pytest.raises(ValueError, match=r"step 0 of .* has been released"):
                use()
        assert next(run.follow()).index == 1
        for refused in (pickle.dumps, bp5.Reader.reopen):
            with pytest.raises(TypeError, match="is a stream"):
                refused(run)
    out.close()


def test_an_aborted_step_never_arrives(live):
    out, run = writer_with(live)
    with pytest.raises(ZeroDivisionError), out.step() as step:  # noqa: PT012
        step["lost"], step.attrs["lost"] = np.ones(100_000), 1
        1 / 0  # noqa: B018
    with out.step() as step:
        step["kept"] = np.arange(3)
    with run:
        step = next(run.follow())
        assert (step.index, list(step), dict(step.attrs)) == (0, ["kept"], {})
        assert step["kept"][:].tolist() == [0, 1, 2]
    out.close()


def test_a_late_reader_gets_every_attribute(live, beside):
    with bp5.open(live, "w", readers=0) as out:
        out.attrs.update(early="yes", flag=True)
        add(out, 0)
        run = bp5.open(live)
        catch_up(out)
        seen = beside(lambda: [(step.index, dict(step.attrs)) for step in run.follow(20)])
        add(out, 1)
        out.attrs["closing"] = 7
    assert seen.result() == [(1, {"early": "yes", "flag": True})]
    assert run.attrs["closing"] == run.closing_attrs["closing"] == 7
    run.close()


def test_a_reader_gets_the_very_next_step_after_it_has_joined(live):
    for number in range(20):
        with bp5.open(live, "w", readers=0) as out, bp5.open(live) as run:
            with out.step() as step:
                step["x"] = number
            assert next(run.follow(5)).index == 0


def test_a_full_queue_blocks_until_a_step_is_released(live, beside):
    out, run = writer_with(live, queue_limit=2)
    add(out, 0)
    add(out, 1)
    third = beside(add, out, 2)
    steps = run.follow()
    next(steps)
    with pytest.raises(TimeoutError):
        third.result(0.2)
    next(steps)
    third.result(20)
    run.close()
    out.close()


def test_discarded_steps_leave_their_attributes_to_the_next(live, beside):
    out, run = writer_with(live, queue_limit=1, queue_full="discard")
    for number in range(3):
        with out.step() as step:
            step[f"x{number}"], step.attrs[f"a{number}"] = np.ones(2), number
    assert next(run.follow()).index == 0
    with pytest.raises(TimeoutError):
        list(run.follow(0.05))
    catch_up(out)
    with out.step() as step:
        step["x2"] = np.zeros(2)
    step = next(run.follow(20))
    assert (step.index, sorted(step.attrs), step["x2"][0]) == (3, ["a0", "a1", "a2"], 0)
    run.close()
    out.close()


@pytest.mark.parametrize(
    ("distribution", "wanted"),
    [("all", [[0, 1, 2, 3]] * 2), ("round_robin", [[0, 2], [1, 3]]), ("on_demand", None)],
)
def test_who_gets_which_step(live, beside, distribution, wanted):
    out, *readers = writer_with(live, 2, distribution=distribution)
    seen = [beside(numbers, reader) for reader in readers]
    with out:
        for number in range(4):
            add(out, number)
    found = [future.result() for future in seen]
    assert found == wanted if wanted else sorted(found[0] + found[1]) == [0, 1, 2, 3]


def test_on_demand_a_busy_reader_gets_nothing(live, beside):
    out, busy, idle = writer_with(live, 2, distribution="on_demand")
    add(out, 0)
    assert next(busy.follow()).index == 0
    seen = beside(numbers, idle)
    for number in (1, 2, 3):
        add(out, number)
    busy.close()
    out.close()
    assert seen.result() == [1, 2, 3]


def test_a_filter_releases_the_other_steps(live, beside):
    beside(write_plan, live, PLANS["wandering"](1))
    assert numbers(bp5.open(live, timeout=20, steps="1:7:3")) == [1, 4, 7]


def test_what_chooses_a_stream(tmp_path):
    with bp5.open(folder := tmp_path / "files.sst", "w", engine="bp5") as out:
        add(out, 1)
    with bp5.open(folder, "a") as out:
        add(out, 2)
    assert len(bp5.open(folder).steps) == 2
    with bp5.open(tmp_path / "a.bp", "w", engine="SST", readers=0) as out:
        assert out.path.name == "a.bp.sst"
        assert stat.S_IMODE(out.path.stat().st_mode) == 0o600
        with bp5.open(tmp_path / "a.bp", engine="sst") as run:
            assert run.format == "SST"
        with pytest.raises(bp5.LockedError):
            bp5.open(out.path, "w")
    with bp5.open(
        tmp_path / "b.sst", "w", readers=0, contact_permissions=0o640, address="lo"
    ) as out:
        assert stat.S_IMODE(out.path.stat().st_mode) == 0o640


def test_adios2s_configuration(tmp_path, beside):
    (config := tmp_path / "adios2.xml").write_text(
        """<adios-config><io name="live"><engine type="SST">
        <parameter key="RendezvousReaderCount" value="0"/><parameter key="QueueLimit" value="1"/>
        <parameter key="QueueFullPolicy" value="Discard"/>
        <parameter key="DataTransport" value="WAN"/>
        </engine></io></adios-config>"""
    )
    with bp5.open(tmp_path / "out", "w", config=config) as out:
        run = bp5.open(tmp_path / "out", config=config)
        catch_up(out)
        add(out, 0)
        add(out, 1)
        seen = beside(numbers, run)
    assert seen.result() == [0]


@pytest.mark.parametrize(
    ("name", "options", "error", "words"),
    [
        ("a.bp", {"readers": 2}, TypeError, "only to a stream"),
        ("a.sst", {"queue_full": "drop"}, ValueError, "block, discard"),
        ("a.sst", {"reader_timeout": -1}, ValueError, "seconds"),
        ("a.sst", {"atomic": True}, ValueError, "atomic"),
        ("a.sst", {"address": "0.0.0.0"}, ValueError, "one address"),
        ("notes.sst", {}, FileExistsError, "no contact file"),
    ],
)
def test_refusals(tmp_path, name, options, error, words):
    (tmp_path / "notes.sst").write_text("mine")
    with pytest.raises(error, match=words):
        bp5.open(tmp_path / name, "w", **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def write_waves(live):
    with bp5.open(live, "w") as out:
        for number in range(4):
            with out.step() as step:
                step["wave"], step["time"] = np.arange(5.0) + number, number / 2
                step.attrs[f"a{number}"] = number


def test_saving_a_stream(live, path, beside, cli):
    beside(write_waves, live)
    words = "--steps", "1:n:2", "-v", "wave", "--timeout", 20
    assert cli("convert", live, path, *words).status == 0
    with bp5.open(path) as run:
        assert (list(run), run["wave"][:, 0].tolist()) == (["wave"], [1, 3])
        assert sorted(run.steps[0].attrs) == ["a0", "a1"]
    cli("convert", live, path.with_suffix(".h5")).assert_error("as one BP5 dataset first")


def test_ls_lists_the_next_step(live, beside, cli):
    with bp5.open(live, "w", readers=0, distribution="on_demand") as out:
        waiting = bp5.open(live)
        catch_up(out)
        with out.step() as step:
            step["wave"] = np.arange(5.0)
        assert "wave float64 1 (5)" in " ".join(cli("ls", live).out.split())
        waiting.close()


def write_series(path):
    with io.Series(path, "w") as series:
        for index in (5, 10, 15):
            with series.write_iterations()[index] as iteration:
                iteration.meshes["phi" if index == 10 else "rho"] = np.arange(4.0) + index


@pytest.mark.parametrize(
    ("write", "name", "drawn"),
    [(write_waves, "wave", ["step 0", "step 1", "step 2", "step 3"]),
     (write_series, "rho", ["iteration 5", "iteration 15"])],
)  # fmt: skip
def test_a_plot_follows_a_stream(live, beside, cli, write, name, drawn):
    beside(write, live)
    result = cli("plot", live, name, "--follow", "--timeout", 20, "-o", live.with_name("a.png"))
    assert [line.rpartition(": ")[2] for line in result.out.splitlines()] == drawn
    assert [file.name for file in live.parent.glob("*.png*")] == ["a.png"]


def test_a_plot_follows_a_dataset_from_its_latest_step(path, cli):
    write_waves(path)
    assert cli("plot", path, "wave", "--follow", "-o", path.parent).out.endswith(": step 3\n")
    cli("plot", path, "wove", "--follow").assert_error("did you mean 'wave'")


def test_a_saved_series_is_a_series(live, path, beside):
    beside(write_series, live)
    bp5.convert(live, path, timeout=20)
    with io.Series(path) as series:
        found = {index: list(one.meshes) for index, one in series.iterations.items()}
    assert found == {5: ["rho"], 10: ["phi"], 15: ["rho"]}


def test_a_reader_warns_of_the_options_for_files_that_it_is_given(live, tmp_path):
    (config := tmp_path / "bp5.toml").write_text("verify = true")
    with bp5.open(live, "w", readers=0):
        with pytest.warns(UserWarning, match="applies only to files") as caught:
            bp5.open(live, verify=True, join_gap=0, threads=1).close()
        assert [str(one.message).split("'")[1] for one in caught] == ["join_gap", "verify"]
        bp5.open(live, verify=False, timeout=20).close()
        bp5.open(live, config=config).close()


def test_a_series_warns_that_a_stream_is_not_verified(live):
    warning = pytest.warns(UserWarning, match="'verify' applies only to files")
    with bp5.open(live, "w", readers=0), warning, pytest.raises(TimeoutError):
        io.Series(live, verify=True, timeout=0.5)
