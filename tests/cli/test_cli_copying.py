"""The sources that ``bp5 convert`` and ``bp5 reorganize`` take."""

import pytest

import bp5
from support.analysis import write_staggered


@pytest.mark.parametrize(
    ("command", "members"), [("convert", "bp"), ("convert", "h5"), ("reorganize", "bp")]
)
def test_the_source_may_be_the_pattern_of_a_series(cli, tmp_path, command, members):
    source, target = write_staggered(tmp_path / "run_%T.bp"), tmp_path / "copy.bp"
    if members == "h5":
        source = bp5.convert(source, tmp_path / "run_%T.h5").target
    result = cli(command, source, target)
    assert result.status == 0, result.err
    with bp5.Series(target) as series:
        assert {i: it.meshes["E"]["x"][0, 1] for i, it in series.iterations.items()} == {
            10: 11,
            20: 21,
        }


def test_a_pattern_that_matches_nothing_is_one_line(cli, tmp_path):
    result = cli("convert", tmp_path / "run_%T.bp", tmp_path / "copy.h5")
    result.assert_error("run_%T.bp")
