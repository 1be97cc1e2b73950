"""An attribute keeps its type across restarts, or ADIOS2 would refuse the dataset."""

import numpy as np
import pytest

import bp5
from support.arrays import io_counter, linux_only


def run_with(path, mode, *steps, end=(), **options):
    """One step for each mapping of attributes, and then those of `end`."""
    with bp5.open(path, mode, **options) as out:
        for attrs in steps:
            with out.step() as step:
                step["n"] = step.index
                for name, value in attrs.items():
                    step.attrs[name] = value
        for name in end:
            out.attrs[name] = end[name]


@pytest.mark.parametrize("async_write", [False, True])
@pytest.mark.parametrize("steps_first", [0, 2])
def test_a_restart_sees_earlier_attributes_and_keeps_their_types(path, async_write, steps_first):
    run_with(path, "w", {"dt": 1, "flag": True}, {"dt": 2}, {}, end={"status": "done"})
    with bp5.open(path, "a", async_write=async_write) as out:
        for _ in range(steps_first):
            out.step().commit()
        with out.step() as step:
            for attrs in (step.attrs, out.attrs):
                for name in ("dt", "status"):
                    with pytest.raises(TypeError, match=name):
                        attrs[name] = 0.5
        assert dict(out.attrs) == {"dt": 2, "flag": True, "status": "done"}
        out.attrs["dt"] = 3
    assert out.attrs["dt"] == 3
    assert bp5.verify(path).findings == []


def test_dropped_steps_take_their_attributes_along(path):
    run_with(path, "w", {"kept": 1}, {"dt": 1}, end={"status": 1})
    with bp5.open(path, "a", keep_steps=1) as out:
        assert dict(out.attrs) == {"kept": 1}
        out.attrs.update(dt=0.5, status="done")
    assert bp5.verify(path).findings == []


def test_a_damaged_early_step_does_not_stop_a_restart(path):
    run_with(path, "w", {"lost": "marker"}, {"dt": 1})
    steps = path / "md.0"
    steps.write_bytes(steps.read_bytes().replace(b"marker", b"harmed"))
    with bp5.open(path, "a") as out:
        assert dict(out.attrs) == {"dt": 1}


def test_a_type_that_has_changed_is_reported_and_stops_nothing(path, adios2):
    run_with(path, "w", {"dt": 1, "flag": True})
    run_with(path, "a", {"dt": 0.5, "flag": np.uint8(1)}, load_attrs=False)
    with pytest.raises(pytest.fail.Exception):
        adios2("read_counting", path)
    (finding,) = bp5.verify(path).findings
    assert (finding.severity, finding.step) == ("inconsistency", 1)
    assert "'dt' changes its type from int64 to float64" in finding.message
    assert bp5.repair(path).steps_kept == 2
    run_with(path, "a", {"dt": 0.25})
    run_with(path, "a", end={"dt": 2})
    with bp5.open(path) as run:
        assert [step.attrs["dt"] for step in run.steps] == [1, 0.5, 0.25]
    assert "after the last step" in bp5.verify(path).findings[-1].message


@linux_only
def test_only_using_an_attribute_reads_the_earlier_steps(path):
    run_with(path, "w", *[{"text": "x" * 1000}] * 300)
    size = (path / "md.0").stat().st_size
    before = io_counter("rchar")
    with bp5.open(path, "a") as out:
        with out.step() as step:
            step["flag"] = True  # Its marker is an attribute.
        assert io_counter("rchar") - before < size / 4
        for n in range(20):
            out.attrs["n"] = n
        assert size < io_counter("rchar") - before < 3 * size


@pytest.mark.parametrize("encoding", ["group_based", "variable_based"])
def test_a_series_keeps_the_type_in_an_iteration_that_is_written_again(path, encoding):
    def write(mode, value):
        options = {"iteration_encoding": encoding}
        with bp5.Series(path, mode, options) as series, series.iterations[0] as iteration:
            iteration.meshes["a"] = np.ones(2)
            iteration.set_attribute("count", value)

    write("w", 1)
    with pytest.raises(TypeError, match="count"):
        write("a", 0.5)
    write("a", 2.0)
    assert bp5.verify(path).findings == []
