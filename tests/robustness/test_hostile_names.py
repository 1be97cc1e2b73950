"""Text from a file neither controls the terminal nor becomes a formula."""

import csv

import numpy as np
import pytest

import bp5
from bp5.openpmd import list_series
from support.arrays import write_steps

NAME = "E\x1b[2J\x9b\n"


def assert_escaped(text):
    assert r"\x1b" in text
    assert text.replace("\n", "").isprintable()


def test_reprs_errors_and_findings_of_a_dataset(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step[NAME] = np.full(4, 1234.5)
        out.attrs[NAME] = NAME
        with pytest.raises(TypeError) as refused:
            step[NAME] = np.ones(4, "i1")
    data = path / "data.0"
    data.write_bytes(data.read_bytes().replace(np.float64(1234.5).tobytes(), bytes(8)))
    with bp5.open(path) as run:
        array = run.steps[0][NAME]
        with pytest.raises(bp5.DamagedError) as damaged:
            array.read()
        shown = [array, array.blocks[0], run[NAME], run.attrs, run._repr_html_()]
        for item in (*shown, refused.value, damaged.value, *bp5.verify(path).findings):
            assert_escaped(str(item))


def test_reprs_and_errors_of_a_series(path, capsys):
    with bp5.Series(path, "w") as series, series.iterations[0] as iteration:
        series.set_attribute(NAME, NAME)
        iteration.meshes[NAME] = np.ones(2, "i4")
        with pytest.raises(TypeError) as wrong_type:
            iteration.meshes[NAME][:] = 0.5
        with pytest.raises(IndexError) as outside:
            iteration.meshes[NAME].store_chunk(np.ones(3, "i4"))
    with bp5.Series(path) as series:
        list_series(series, longer=True)
        shown = [series, series.iterations[0].meshes[NAME], series._repr_html_()]
        for item in (*shown, capsys.readouterr().out, wrong_type.value, outside.value):
            assert_escaped(str(item))


def test_csv_has_no_formulas_and_its_numbers_stay(path, cli):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "-1.5e3", "a=b"]
    write_steps(path, *({"=text": text, "-x": [-1.5, -np.inf]} for text in texts))

    def last_column(*words):
        return [row[-1] for row in csv.reader(cli(*words).out.splitlines())]

    guarded = [f"'{text}" for text in ["=text", *texts[:5]]]
    assert last_column("dump", path, "=text", "--csv") == [*guarded, *texts[5:]]
    assert last_column("dump", path, "--csv", "--step", 0, "--", "-x") == ["'-x", "-1.5", "-inf"]
