"""Options from TOML, and from ADIOS2's XML and YAML."""

import numpy as np
import pytest

import bp5
from support.arrays import write_steps

VALUES = np.sin(np.arange(2**15) / 500)

TOML = """
stats = false

[fields]
profile = true
steps = "1:n"
keep_steps = 1

[fields.compression]
"rough*" = { type = "zfp", accuracy = 1e-2 }
"*" = "blosc"

[scratch]
engine = "null"
"""
XML = """<?xml version="1.0"?>
<adios-config>
  <operator name="lossy" type="zfp"><parameter key="accuracy" value="0.01"/></operator>
  <io name="fields">
    <engine type="BP5">
      <parameter key="statslevel" value="0"/> <parameter key="PROFILE" value="On"/>
      <parameter key="SelectSteps" value="1:n"/> <parameter key="AppendAfterSteps" value="1"/>
      <parameter key="NumAggregators" value="64"/> <parameter key="MaxShmSize" value="4Gb"/>
      <parameter key="AggregationType" value="twolevelshm"/>
      <parameter key="BufferChunkSize" value="4MB"/> <parameter key="QueueLimit" value="1"/>
    </engine>
    <variable name="rough[0]"><operation operator="lossy"/></variable>
    <variable name="exact">
      <operation type="blosc"><parameter key="doshuffle" value="BLOSC_SHUFFLE"/></operation>
    </variable>
    <transport type="File"><parameter key="Library" value="POSIX"/></transport>
  </io>
  <io name="scratch"><engine type="Null"/></io>
  <io name="live"><engine type="SST"><parameter key="QueueLimit" value="1"/></engine></io>
</adios-config>
"""
YAML = """
- IO: fields
  Engine: {Type: File, StatsLevel: 0, profile: On, SelectSteps: 1:n, AppendAfterSteps: 1}
  Variables:
    - Variable: rough[0]
      Operations:
        - {Type: zfp, accuracy: 0.01}
- IO: scratch
  Engine:
    Type: Null
"""


@pytest.fixture(params=[("a.toml", TOML), ("adios2.xml", XML), ("adios2.yaml", YAML)], ids=min)
def config(request, tmp_path):
    name, text = request.param
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_a_group_sets_the_options_of_each_mode(path, config):
    options = {"config": config, "group": "fields"}
    write_steps(path, *[{"rough[0]": VALUES, "exact": VALUES}] * 3, **options)
    assert (path / "profiling.json").exists()
    with bp5.open(path, **options) as run:
        assert [step.index for step in run.steps] == [1, 2]
        assert run["exact"].minmax is None
        assert (run["exact"][0] == VALUES).all()
        assert 0 < np.abs(run["rough[0]"][0] - VALUES).max() <= 1e-2
    with bp5.open(path, "a", **options) as out:
        assert out.step_count == 1


def test_the_script_comes_before_the_environment(path, config, monkeypatch):
    monkeypatch.setenv("BP5_CONFIG", str(config))
    write_steps(path, {"a": VALUES}, group="scratch")
    assert not path.exists()
    write_steps(path, {"a": VALUES}, group="scratch", engine="bp5")
    assert path.exists()
    write_steps(path, {"a": VALUES}, group="fields", config=False)
    with bp5.open(path) as run:
        assert run["a"].minmax is not None


def test_a_group_that_is_nearly_there_gives_a_warning(path, config):
    write_steps(path, config=config, group="checkpoint")
    with pytest.warns(UserWarning, match="did you mean 'fields'"):
        write_steps(path, config=config, group="feilds")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", "[other]\nsubfile = 1", "did you mean 'subfiles'"),
        ("a.toml", "[g]\ncompression = {type = 'zfp', acuracy = 1}", "acuracy"),
        ("a.toml", "[g", "a.toml"),
        ("a.xml", "<adios-config>", "a.xml"),
        ("a.xml", "<html/>", "adios-config"),
        ("a.xml", "<adios-config><io name='g'></adios-config>", "mismatched"),
        ("a.xml", "<adios-config><io name='g'/></adios-con", "ends before"),
        ("a.xml", "", "root is missing"),
        ("a.yaml", "- IO: g\n  Engine: {StripeSize: big}", "StripeSize cannot be 'big'"),
        ("a.yaml", "IO: g", "no list"),
        ("a.yaml", "- [", "a.yaml"),
        ("a.ini", "", "suffix"),
    ],
)
def test_bad_files(path, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        bp5.open(path, "w", config=tmp_path / name, group="g")
    assert not path.exists()


LENIENT = """{}<adios-config><io name="g"><engine type="BP5">
<parameter key="StatsLevel" value="0"/></engine></io></adios-config>{}"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", LENIENT.format("<!-- run with --steps 10 --->", "").encode()),
        ("a.xml", LENIENT.format('\n<?xml version="1.0"?>\n<!DOCTYPE a>', "").encode()),
        ("a.xml", LENIENT.format("<!-- 5 \N{MICRO SIGN}m & more -->", "").encode("latin1")),
        ("a.xml", LENIENT.format("<before/>", "\n<adios-query/> text").encode()),
        ("a.xml", LENIENT.format("", "").encode("utf-16")),
        ("a.yaml", b"# 5 \xb5m\n- IO: g\n  Engine: {StatsLevel: 0}\n---\n- IO: g\n"),
    ],
)
def test_files_that_only_a_lenient_parser_takes(path, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with bp5.open(path, "w", config=tmp_path / name, group="g") as out, out.step() as step:
        step["a"] = [1, 2]
    with bp5.open(path) as run:
        assert run["a"].minmax is None


def test_the_declared_encoding_holds(path, tmp_path):
    text = LENIENT.format('<?xml version="1.0" encoding="ISO-8859-1"?>', "").replace('"g"', '"é"')
    (tmp_path / "a.xml").write_bytes(text.encode("latin1"))
    with bp5.open(path, "w", config=tmp_path / "a.xml", group="é") as out, out.step() as step:
        step["a"] = [1, 2]
    with bp5.open(path) as run:
        assert run["a"].minmax is None


def test_an_unknown_parameter_is_only_a_warning():
    with pytest.warns(UserWarning, match="did you mean 'NumAggregators'"):
        assert bp5.adios2_options({"NumAgregators": 2, "StatsLevel": 0}, "w") == {"stats": False}


def test_adios2s_counts_and_sizes():
    given = {"aggregatorratio": 4, "NumSubFiles": "99", "StripeSize": "4MB", "MinDeferredSize": 1}
    wanted = {"aggregators": 4, "subfiles": 16, "alignment": 2**22}
    assert bp5.adios2_options(given, "w", ranks=16) == wanted


def test_only_rank_0_needs_the_file(mpirun, tmp_path, path):
    (tmp_path / "a.toml").write_text("subfiles = 1")
    (tmp_path / "job.py").write_text(
        """if True:
        import bp5
        from mpi4py.MPI import COMM_WORLD as comm
        bp5.open("run.bp", "w", comm=comm, config="nowhere.toml" if comm.rank else "a.toml").close()
        """
    )
    mpirun(2, "job.py", cwd=tmp_path)
    assert [file.name for file in path.glob("data.*")] == ["data.0"]
