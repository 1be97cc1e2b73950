"""Where `bp5.adios2` does better than the real package, or refuses."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bp5
from bp5 import adios2
from bp5.adios2 import Mode, StepStatus, bindings
from support import DATA
from support.arrays import assert_same
from support.processes import run_process

CUBE = np.arange(24.0).reshape(2, 3, 4)


@pytest.fixture
def io():
    return bindings.ADIOS().DeclareIO("io")


@pytest.mark.parametrize(
    "values",
    [CUBE.T, CUBE[:, ::2, ::-1], CUBE.astype("c8"), CUBE.astype(">i4"), CUBE[:0]],
    ids=["fortran", "strided", "complex64", "swapped", "empty"],
)
def test_any_layout_is_stored(path, values):
    with adios2.Stream(path, "w") as out:
        out.write("a", values)
    with adios2.FileReader(path) as run:
        assert_same(run.read("a"), values.astype(values.dtype.newbyteorder("=")))
        strided = np.zeros((values.size, 2), values.dtype.newbyteorder("="))
        run.read_in_buffer("a", strided[:, 0])
        assert strided.tolist() == [[value, 0] for value in values.flat]


def test_a_large_deferred_put_takes_the_values_at_the_end_and_keeps_its_place(io, path):
    large = np.zeros(2**19)
    variable = io.DefineVariable("a", large, [], [], [large.size])
    engine = io.Open(path, Mode.Write)
    engine.Put(variable, large)
    variable.SetSelection(([], [1]))
    engine.Put(variable, small := np.array([5.0]), Mode.Sync)
    large[0], small[0] = 1, 6
    engine.Close()
    with bp5.open(path) as run:
        assert [block[0] for block in run.steps[0]["a"].blocks] == [1, 5]


def test_data_that_does_not_fit(io, path):
    variable, engine = io.DefineVariable("a", CUBE, [4], [0], [4]), io.Open(path, Mode.Write)
    with pytest.raises(ValueError, match="needs 4 values, not 3"):
        engine.Put(variable, np.zeros(3))
    with pytest.raises(ValueError, match="has the type double, but the data float32"):
        engine.Put(variable, np.zeros(4, "f4"))
    with pytest.raises(ValueError, match="has the type int32_t, but the data float64"):
        engine.Put(io.DefineVariable("n", np.int32(0)), [1.5])
    with pytest.warns(RuntimeWarning, match="only 4 of the 24"):
        engine.Put(variable, CUBE)
    engine.Close()
    with adios2.FileReader(path) as run:
        with pytest.raises(ValueError, match=r"leave the shape \[4\]"):
            run.read("a", [2], [3])
        with pytest.raises(ValueError, match="has 1 blocks, and no 1"):
            run.read("a", block_id=1)


def test_what_is_not_supported_raises_by_name(io, path):
    variable = io.DefineVariable("a", CUBE, [4], [0], [4])
    io.SetEngine("SSC")
    for name, call in {
        "derived": lambda: io.DefineDerivedVariable("d", "x = a\nx + x"),
        "StoreStatsOnly": lambda: variable.StoreStatsOnly(True),
        "mgard": lambda: variable.AddOperation("mgard", {}),
        "several operators": lambda: [variable.AddOperation(n, {}) for n in ("bzip2", "blosc")],
        "awssdk": lambda: io.AddTransport("File", {"Library": "AWSSDK"}),
        "joined": lambda: io.DefineVariable("j", CUBE, [2, adios2.JoinedDim], [], [2, 2]),
        "SSC": lambda: io.Open(path, Mode.Write),
    }.items():
        with pytest.raises(bp5.UnsupportedError, match=name):
            call()


def test_bp4_gives_one_warning():
    program = """if True:
        import tempfile, warnings
        from bp5 import adios2
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            io = adios2.Adios().declare_io("io")
            io.set_engine("BP4")
            for name in "ab":
                io.open(f"{folder}/{name}.bp", adios2.Mode.Write).close()
        print(*(warning.message for warning in seen), sep="|")"""
    [message] = run_process([sys.executable, "-c", program]).split("|")
    assert "BP5 in place of BP4" in message


def test_appending_to_bp4_says_how_to_convert(io, path):
    shutil.copytree(next(p.parent for p in sorted(DATA.glob("legacy/*/md.idx"))), path)
    with pytest.raises(bp5.UnsupportedError, match="bp5 convert"):
        io.Open(path, Mode.Append)


def test_a_configuration_gives_the_parameters_and_operators(tmp_path, path):
    (config := tmp_path / "a.xml").write_text(
        """<adios-config><io name="out"><engine><parameter key="StatsLevel" value="0"/></engine>
        <variable name="a"><operation type="bzip2"/></variable></io></adios-config>"""
    )
    with adios2.Stream(adios2.Adios(config).declare_io("out"), path, "w") as out:
        out.write("a", np.zeros(1000))
    with bp5.open(path) as run:
        assert (run["a"].first.is_compressed, run["a"].minmax) == (True, None)


def test_a_live_dataset_is_not_ready_and_then_ends(path):
    with adios2.Stream(path, "w") as out, adios2.Stream(path, "r") as run:
        assert run.begin_step(timeout=0) is StepStatus.NotReady
        for _ in out.steps(1):
            out.write("n", 7)
        assert (run.begin_step(timeout=0), run.read("n")) == (StepStatus.OK, 7)
        run.end_step()
        out.close()
        assert run.begin_step() is StepStatus.EndOfStream


def test_sst(tmp_path):
    def stream(mode):
        io = adios2.Adios().declare_io(mode)
        io.set_engine("SST")
        return adios2.Stream(io, tmp_path / "live", mode)

    def write():
        with stream("w") as out:
            for _ in out.steps(4):
                out.write("a", CUBE + out.current_step())

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        with stream("r") as run:
            found = [(run.current_step(), run.read("a", [1, 0, 0], [1, 1, 1]).item()) for _ in run]
        writing.result()
    assert found == [(n, 12 + n) for n in range(4)]


def test_what_was_read_can_be_put_through_the_same_io(io, path, tmp_path):
    with adios2.Stream(path, "w") as out:
        out.write("a", CUBE)
        out.write_attribute("unit", "m", "a")
    reader, writer = io.Open(path, Mode.ReadRandomAccess), io.Open(tmp_path / "b.bp", Mode.Write)
    reader.Get(variable := io.InquireVariable("a"), values := np.empty(24), Mode.Sync)
    writer.Put(variable, values)
    writer.Close()
    reader.Close()
    with bp5.open(tmp_path / "b.bp") as run:
        assert_same(run["a"][0], CUBE)
        assert run["a"].attrs["unit"] == "m"


@pytest.mark.parametrize(("join", "blocks"), [("AND", [1]), ("OR", [0, 1, 2])])
def test_a_query_names_the_blocks_that_may_match(io, path, tmp_path, join, blocks):
    with adios2.Stream(path, "w") as out:
        for at in (0, 2, 4):
            out.write("a", np.arange(at, at + 2.0), [6], [at], [2])
    (file := tmp_path / "q.xml").write_text(
        f"""<adios-query><io name="io"><var name="a"><op value="{join}">
        <range compare="GT" value="1"/><range compare="LT" value="4"/></op>
        </var></io></adios-query>"""
    )
    reader = io.Open(path, Mode.ReadRandomAccess)
    query = bindings.Query(file, reader)
    assert query.GetBlockIDs() == blocks
    assert query.GetResult() == [([2 * block], [2]) for block in blocks]
    reader.Close()


def test_metadata_pins_the_steps(path):
    for mode in "wa":
        with adios2.Stream(path, mode) as out:
            out.write("n", 1)
        if mode == "w":
            with adios2.FileReader(path) as run:
                metadata = run.get_metadata()
    with adios2.FileReader(metadata, path) as run:
        assert run.num_steps() == 1


def test_a_second_value_of_an_attribute_gives_a_warning(path):
    with adios2.Stream(path, "w") as out:
        out.write_attribute("time", 0)
        out.write_attribute("time", 0)
        with pytest.warns(Warning, match="'time' keeps its first value"):
            out.write_attribute("time", 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.xml",
            '<adios-config><io name="io"><transport type="File">'
            '<parameter key="Library" value="awssdk"/></transport></io></adios-config>',
        ),
        ("a.yaml", "- IO: io\n  Transports:\n    - {Type: File, Library: awssdk}"),
    ],
)
def test_a_configured_transport_is_not_ignored(tmp_path, path, name, text):
    (tmp_path / name).write_text(text)
    io = adios2.Adios(tmp_path / name).declare_io("io")
    with pytest.raises(bp5.UnsupportedError, match="awssdk"):
        io.open(path, Mode.Write)


def test_appending_to_hdf5(tmp_path):
    for number, mode in enumerate("aa"):
        with adios2.Stream(tmp_path / "a.h5", mode) as out:
            out.write("a", CUBE + number)
    with adios2.FileReader(tmp_path / "a.h5") as run:
        assert run.engine.impl.Type() == "HDF5Reader"
        assert_same(run.read("a", step_selection=[0, 2]), np.concatenate([CUBE, CUBE + 1]))


@pytest.mark.parametrize(
    ("name", "message"),
    [("H5ChunkDim", "HDF5 engine has no H5ChunkDim"), ("Novelty", "unknown .* 'novelty'")],
)
def test_hdf5_warns_of_the_parameters_that_it_cannot_honour(tmp_path, name, message):
    io = adios2.Adios().declare_io("io")
    io.set_parameters({name: "2", "IdleH5Writer": "false", "NumAggregators": "1"})
    with pytest.warns(UserWarning, match=message) as caught:
        out = adios2.Stream(io, tmp_path / "a.h5", "w")
    with out:
        out.write("a", CUBE)
    assert len(caught) == 1
    with adios2.FileReader(tmp_path / "a.h5") as run:
        assert_same(run.read("a"), CUBE)


def test_no_blocks_are_listed_beyond_the_steps_of_a_variable(path):
    with adios2.Stream(str(path), "w") as out:
        for n in range(3):
            out.begin_step()
            out.write("step", n)
            if n == 1:
                out.write("once", 1.5)
            if n:
                out.write("late", [n, n], [2], [0], [2])
            out.end_step()
    with adios2.FileReader(str(path)) as run:
        counts = {
            name: list(map(len, run.all_blocks_info(name))) for name in run.available_variables()
        }
    assert counts == {"step": [1, 1, 1], "once": [1, 0, 0], "late": [1, 1, 0]}
