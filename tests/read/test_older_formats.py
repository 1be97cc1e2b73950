"""BP4 and BP3: what bp5 does beyond reading the values that `test_stored_datasets.py` checks."""

import contextlib
import random
import shutil

import pytest

import bp5
from support import DATA
from support.arrays import assert_same, read_steps, write_steps

LEGACY = DATA / "legacy"
BP4, BP3 = "bp4_2.12_kinds_r4", "bp3_2.8_colmajor_r4"
both_formats = pytest.mark.parametrize(("stem", "format_name"), [(BP4, "BP4"), (BP3, "BP3")])


@pytest.fixture
def copy(tmp_path):
    def copy_of(stem):
        for source in LEGACY.glob(f"{stem}.bp*"):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / source.name)
        return tmp_path / f"{stem}.bp"

    return copy_of


def contents(folder):
    return {file: file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file()}


def patch(file, offset, new):
    stored = bytearray(file.read_bytes())
    stored[offset : offset + len(new)] = new
    file.write_bytes(stored)


@both_formats
def test_slices_and_ranges_agree_with_the_whole(stem, format_name):
    with bp5.open(LEGACY / f"{stem}.bp") as run:
        assert run.format == format_name
        array = run.steps[-1]["g3d"]
        whole = array[...]
        assert_same(array[1:, ::-5, 1], whole[1:, ::-5, 1])
        assert array.minmax == (whole.min(), whole.max())


def test_an_attribute_lasts_from_its_step_on():
    with bp5.open(LEGACY / "bp4_empty_step.bp") as run:
        assert [sorted(step.attrs) for step in run.steps] == [
            ["early"],
            ["early"],
            ["early", "late"],
        ]


@both_formats
def test_appending_and_repairing_are_refused(copy, tmp_path, stem, format_name):
    dataset = copy(stem)
    before = contents(tmp_path)
    with pytest.raises(bp5.UnsupportedError, match=f"is {format_name}.*bp5 convert"):
        bp5.open(dataset, "a")
    with pytest.raises(bp5.UnsupportedError, match=f"is {format_name}"):
        bp5.repair(dataset)
    assert contents(tmp_path) == before


def test_writing_replaces_only_the_files_of_bp4(copy):
    dataset = copy(BP4)
    (dataset / "notes.txt").write_text("kept")
    with bp5.open(dataset) as old:
        array = old.steps[0]["g3d"]
        write_steps(dataset, {"n": 1})
        with pytest.raises(bp5.DamagedError, match="replaced"):
            array[...]
    assert read_steps(dataset) == [{"n": 1}]
    assert {f.name for f in dataset.iterdir()} == {"md.idx", "md.0", "mmd.0", "data.0", "notes.txt"}


def test_writing_refuses_bp3(copy, tmp_path):
    dataset = copy(BP3)
    before = contents(tmp_path)
    with pytest.raises(bp5.UnsupportedError, match="is BP3: delete it"):
        bp5.open(dataset, "w")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("typed", ["{}", "{}.dir", "{.parent}"])
def test_commands_find_a_bp3_file(copy, cli, typed):
    dataset = copy(BP3)
    assert ": BP3, " in cli("ls", typed.format(dataset)).rows[0]
    assert cli("verify", typed.format(dataset)).status == 0


def test_verify_finds_misplaced_blocks():
    findings = bp5.verify(LEGACY / "bp4_bad_offsets.bp").findings
    assert {(found.severity, found.step) for found in findings} == {("damage", 1)}
    assert "not where the index says" in findings[0].message


def test_a_live_bp4_writer_is_followed(copy):
    index = copy("bp4_2.12_unclosed_r1") / "md.idx"
    stored = index.read_bytes()
    index.write_bytes(b"")
    with pytest.raises(bp5.NotADatasetError, match="yet"):
        bp5.open(index.parent)
    index.write_bytes(stored[:-100])
    with bp5.open(index.parent) as run:
        assert len(run.steps) == 1
        index.write_bytes(stored)
        assert (run.refresh(), len(run.steps)) == ("unknown", 3)
        patch(index, 38, b"\0")
        assert (run.refresh(), len(run.steps)) == ("closed", 3)


@pytest.mark.parametrize("lost", [1, 64])
def test_a_short_index_of_a_closed_dataset_is_damage(copy, lost):
    index = copy(BP4) / "md.idx"
    index.write_bytes(index.read_bytes()[:-lost])
    with bp5.open(index.parent) as run:
        assert "g3d" in run.steps[-2]
        with pytest.raises(bp5.DamagedError, match="cut short"):
            list(run.steps[-1])


def test_a_wild_step_number_makes_no_steps(copy):
    dataset = copy("bp4_empty_step")
    patch(dataset / "md.idx", 128 + 3, b"\x7f")
    with bp5.open(dataset) as run, pytest.raises(bp5.DamagedError, match="empty"):
        list(run.steps[1])


@pytest.mark.parametrize(("stem", "file", "offset"), [(BP4, "md.idx", 36), (BP3, "", -4)])
def test_big_endian_is_refused(copy, stem, file, offset):
    dataset = copy(stem)
    patch(dataset / file, offset, b"\1")
    with pytest.raises(bp5.UnsupportedError, match="big-endian"):
        bp5.open(dataset)


def count_refusals(dataset):
    """Ask for everything in the first steps, and let no exception but `bp5.Error` pass."""
    refusals = []

    @contextlib.contextmanager
    def refusable():
        try:
            yield
        except bp5.Error as error:
            refusals.append(error)

    with refusable(), bp5.open(dataset) as run:
        for step in run.steps[:4]:
            with refusable():
                dict(step.attrs)
            for name in step:
                with refusable():
                    for block in step[name].blocks:
                        block.read()
    return len(refusals)


@pytest.mark.parametrize(
    "stem",
    ["bp4_2.5_ops_r4", "bp4_2.8_ops_r1", "bp4_empty_step", "bp3_2.7_ops_r4", "bp3_adios1_complex"],
)
def test_cut_and_changed_files_give_only_bp5_errors(copy, tmp_path, stem):
    dataset = copy(stem)
    when_whole = count_refusals(dataset)
    choice = random.Random(stem)
    files = contents(tmp_path)
    noticed = 0
    for file, stored in files.items():
        for trial in range(300 // len(files)):
            at = choice.randrange(len(stored))
            changed = bytes([stored[at] ^ choice.choice([1, 0x80, 0xFF])])
            file.write_bytes(stored[:at] + (changed + stored[at + 1 :] if trial % 4 else b""))
            noticed += count_refusals(dataset) > when_whole
        file.write_bytes(stored)
    assert noticed > 40
