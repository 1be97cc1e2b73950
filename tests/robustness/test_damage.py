"""Cut files, the rule for checksums, and the limits. cpp/tests sweeps over every byte."""

import struct

import numpy as np
import pytest

import bp5
from support.arrays import assert_same, counting, write_steps
from support.counted_steps import cut, field_of, flip, number_of, write_counted

TILE = 65536 // 8  # In cells of 8 bytes.


@pytest.mark.parametrize("name", ["data.0", "md.0", "md.idx", "mmd.0"])
def test_a_cut_file_is_named_and_whole_steps_stay_readable(path, name):
    write_counted(path, range(2))
    with bp5.open(path, "a") as out, out.step() as step:
        step["a"], step["field"], step["with a new format"] = [2, 2], field_of(2), 1
    cut(path / name, (path / name).stat().st_size // 6)
    with bp5.open(path) as run:
        assert [number_of(step) for step in run.steps[:2]] == [0, 1]
        with pytest.raises(bp5.DamagedError, match=name):
            number_of(run.steps[2])
        with pytest.raises(bp5.DamagedError, match=name):
            run["field"][:]


@pytest.fixture
def values(path):
    """Two and a half tiles, in which the middle cell of each of the last two is then damaged."""
    values = counting(5 * TILE // 2)
    write_steps(path, {"a": values})
    for cell in (3 * TILE // 2, 9 * TILE // 4):
        flip(path / "data.0", 8 * cell)
    return values


@pytest.mark.parametrize(
    "index", [np.s_[:], np.s_[TILE : 2 * TILE], np.s_[5 : 2 * TILE + 5], np.s_[2 * TILE :]], ids=str
)
def test_a_read_verifies_the_tiles_that_it_covers_whole(path, values, index):
    with bp5.open(path) as run, pytest.raises(bp5.DamagedError, match=r"data\.0.*checksum.*'a'"):
        run.steps[0]["a"][index]


@pytest.mark.parametrize("index", [np.s_[TILE : TILE + 9], np.s_[TILE - 1 : TILE + 1], -1], ids=str)
def test_only_verify_checks_a_tile_that_is_covered_in_part(path, values, index):
    with bp5.open(path) as run:
        assert_same(run.steps[0]["a"][index], values[index])
    with bp5.open(path, verify=True) as run:
        assert_same(run.steps[0]["a"][5:TILE], values[5:TILE])
        with pytest.raises(bp5.DamagedError, match="checksum"):
            run.steps[0]["a"][index]


def test_any_read_of_a_compressed_block_is_verified(path):
    write_steps(path, {"a": counting(3 * TILE)}, compression="blosc")
    flip(path / "data.0", -20)
    with bp5.open(path) as run, pytest.raises(bp5.DamagedError, match="checksum"):
        run.steps[0]["a"][-1]


def test_sound_bytes_of_another_step_do_not_pass(path):
    write_counted(path, range(2))
    content = (path / "data.0").read_bytes()
    (path / "data.0").write_bytes(content[: len(content) // 2] * 2)
    with bp5.open(path) as run, pytest.raises(bp5.DamagedError, match="checksum"):
        run.steps[1]["field"][...]


def test_metadata_is_verified_even_without_checksums(path):
    write_steps(path, {"a": counting(4), "label": "needle"}, checksums=False)
    assert (path / "data.0").read_bytes() == counting(4).tobytes()
    flip(path / "md.0", (path / "md.0").read_bytes().index(b"needle"))
    with bp5.open(path) as run, pytest.raises(bp5.DamagedError, match=r"md\.0.*checksum"):
        run.steps[0]["label"]


@pytest.mark.parametrize(
    ("most", "too_much"),
    [
        ({"name": "n" * 65535}, {"name": "n" * 65536}),
        ({"name": "é" * 32767}, {"name": "é" * 32768}),
        ({"shape": (2**62,)}, {"shape": (2**62 + 1,)}),
        ({"shape": (2**59,), "data": [1.0]}, {"shape": (2**59 + 1,), "data": [1.0]}),
    ],
    ids=["name", "name in bytes", "extent", "bytes"],
)
def test_a_limit_is_reached_but_not_passed(path, most, too_much):
    plain = {"name": "a", "data": np.ones(1, "u1")}
    with bp5.open(path, "w") as out, out.step() as step:
        with pytest.raises(ValueError, match=r"65535|too large"):
            step.put(**plain | too_much)
        step.put(**plain | most)
    with bp5.open(path) as run:
        ((name, array),) = run.steps[0].items()
        assert (name, array.shape) == ((plain | most)["name"], most.get("shape", (1,)))
        assert array[0] == 1


def test_an_array_has_up_to_32_axes(path):
    values = counting(2, *[1] * 30, 3)
    write_steps(path, {"a": values})
    with bp5.open(path) as run:
        assert_same(run.steps[0]["a"][...], values)
    with pytest.raises(ValueError, match="32"):
        write_steps(path, {"a": values[None]})


@pytest.mark.parametrize(
    ("offset", "claim"),
    [(65, 2**60), (73, 2**24 + 1), (89, 2**24 + 1), (122, 2**60), (130, 2**40)],
    ids=["record length", "writers", "subfiles", "step size", "flushes"],
)
def test_an_index_that_claims_too_much_is_refused(path, offset, claim):
    write_counted(path, [0])
    index = bytearray((path / "md.idx").read_bytes())
    struct.pack_into("<Q", index, offset, claim)
    (path / "md.idx").write_bytes(index)
    with bp5.open(path) as run, pytest.raises(bp5.DamagedError, match=r"md\.idx"):
        number_of(run.steps[0])
