"""`bp5 verify` and `bp5 repair`, as commands and as functions."""

import json
import shutil

import numpy as np
import pytest

import bp5
from support import DATA
from support.counted_steps import (
    FIELD_LENGTH,
    add_counted,
    assert_adios2_read,
    cut,
    files_of,
    flip,
    put_counted,
    read_counted,
    write_counted,
)

STEP_BYTES = 8 * (FIELD_LENGTH + 2)


@pytest.fixture
def dataset(path):
    write_counted(path, range(3))
    return path


def test_a_sound_dataset(cli, dataset):
    summary = f"{dataset} is sound: 3 steps, 480.0 kB match their checksums\n"
    assert cli("verify", dataset) == (0, summary, "")
    status, text, _ = cli("verify", "--json", dataset)
    counts = {"steps": 3, "bytes_checked": 3 * STEP_BYTES, "bytes_unchecked": 0}
    assert json.loads(text) == {"path": str(dataset), "ok": True, "findings": [], **counts}
    assert status == 0


@pytest.mark.parametrize("stored", sorted(DATA.glob("*.bp")), ids=lambda path: path.stem)
def test_stored_datasets_are_sound_and_lose_nothing_in_a_repair(path, stored):
    result = bp5.verify(stored)
    assert result.ok, result.findings
    repair = bp5.repair(shutil.copytree(stored, path))
    assert (repair.steps_kept, repair.steps_removed) == (result.steps, [])
    assert (files_of(path) != files_of(stored)) == repair.was_open == ("killed" in stored.name)


def test_progress_only_grows(dataset):
    shares = []
    bp5.verify(dataset, progress=lambda done, total: shares.append(done / total))
    assert shares == sorted(set(shares))
    assert 0.5 < shares[-1] <= 1


def test_damage_is_located_and_the_rest_is_still_checked(cli, dataset):
    flip(dataset / "data.0", 1000)
    flip(dataset / "md.0", -50)
    status, text, _ = cli("verify", "--json", dataset)
    first, second = json.loads(text)["findings"]
    assert (status, first["severity"], first["step"], first["variable"]) == (
        1,
        "damage",
        0,
        "field",
    )
    assert (second["severity"], second["step"], second["variable"]) == ("damage", 2, None)
    status, text, _ = cli("verify", dataset)
    assert status == 1
    assert all(part in text for part in ("data.0, byte 0", "md.0, byte", "is damaged: 3 steps"))


@pytest.mark.parametrize(
    ("starts", "status", "line"),
    [
        ([0, 4], 0, "remark: variable 'a' of step 0 has gaps: 2 cells are in no block"),
        ([0, 2, 3, 4], 1, "inconsistency: variable 'a' of step 0: blocks 1 and 2 overlap"),
    ],
)
def test_gaps_are_a_remark_and_overlaps_a_failure(cli, path, starts, status, line):
    with bp5.open(path, "w") as out, out.step() as step:
        for start in starts:
            step.put("a", [1.0, 2.0], shape=(6,), start=(start,))
    found_status, text, _ = cli("verify", path)
    assert (found_status, text.splitlines()[:-1]) == (status, [line])
    assert bp5.repair(path).steps_removed == []


def test_a_block_that_leaves_its_shape_is_found(path, adios2):
    adios2("write_counting", path, 1)  # Its metadata has no checksum, and so can be edited.
    metadata = (path / "md.0").read_bytes()
    shape_count_start = np.array([2, 2, 0]).tobytes()
    assert metadata.count(shape_count_start) == 1
    (path / "md.0").write_bytes(metadata.replace(shape_count_start, np.array([2, 2, 1]).tobytes()))
    result = bp5.verify(path)
    assert not result.ok
    assert "block 0 leaves the shape (2,)" in result.findings[0].message


def test_a_long_list_is_cut_short(cli, path):
    write_counted(path, range(12))
    (path / "data.0").unlink()
    lines = cli("verify", path).out.splitlines()
    assert (len(lines), lines[-2]) == (22, "damage: 4 more, which --json lists")


@pytest.mark.parametrize("command", ["verify", "repair"])
def test_a_path_without_a_dataset_is_an_error(cli, tmp_path, command):
    for path in (tmp_path, tmp_path / "missing.bp"):
        cli(command, path).assert_error(f"bp5: error: {path}")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["data.0", "md.0", "md.idx"])
def test_repair_cuts_back_to_the_last_whole_step(cli, path, name):
    write_counted(dataset := path, range(2))
    short = files_of(dataset)
    write_counted(dataset, [2], "a")
    cut(dataset / name, 3)
    damaged = files_of(dataset)
    status, forecast, _ = cli("repair", "--dry-run", dataset)
    assert (status, files_of(dataset)) == (0, damaged)

    status, text, _ = cli("repair", dataset)
    assert (status, text) == (0, forecast.replace("Would remove", "Removed"))
    assert text.startswith("Removed step 2: ")
    for file, content in files_of(dataset).items():
        lost = len(damaged[file]) - len(content)
        assert (f"the last {lost} bytes of {file}\n" in text) == (lost > 0)
    assert files_of(dataset) == short
    assert "Nothing to cut off" in cli("repair", dataset).out


def test_repair_closes_what_a_crash_left(cli, path, adios2):
    with bp5.open(path, "w") as out:
        add_counted(out, range(2))
        with out.step() as step:
            put_counted(step, 2)
            crashed = shutil.copytree(path, path.with_stem("crashed"))
    status, text, _ = cli("verify", crashed)
    assert status == 0
    assert text.startswith("remark: the writer ended without closing")
    assert cli("repair", crashed).out.endswith("of data.0\nClosed the dataset\nSteps kept: 2\n")
    assert bp5.verify(crashed).findings == []
    (steps,) = adios2("read_step_by_step", crashed)  # It would wait for ever on an open dataset.
    assert_adios2_read({name: [s[name][0] for s, _ in steps] for name in ("a", "field")}, [0, 1])


def test_repair_spares_whole_steps_after_a_damaged_one(dataset):
    flip(dataset / "data.0", 1000)
    before = files_of(dataset)
    assert bp5.repair(dataset).steps_kept == 3
    assert files_of(dataset) == before


@pytest.mark.parametrize(("name", "kept"), [("md.0", 3), ("data.0", 2)])
def test_repair_says_that_closing_attributes_go(cli, dataset, name, kept):
    with bp5.open(dataset, "a") as out:
        out.attrs["status"] = "done"
    cut(dataset / name, 1)
    assert not bp5.verify(dataset).ok
    assert "Removed the attributes that were set after" in cli("repair", dataset).out
    assert read_counted(dataset) == list(range(kept))
    assert bp5.verify(dataset).findings == []


@pytest.mark.parametrize(
    ("damage", "cause", "kept"),
    [
        (lambda path: (path / "data.0").unlink(), "data.0 is missing", 0),
        (lambda path: (path / "md.0").unlink(), "md.0 is missing", 0),
        (lambda path: flip(path / "mmd.0", 100), "no step", 0),
        (lambda path: flip(path / "md.idx", 41), "no step", 0),
        (lambda path: (path / "md.idx").write_bytes(b""), "no step", 0),
        (lambda path: flip(path / "md.0", -1), "a later bp5", 2),
    ],
    ids=["no data", "no metadata", "format", "header flag", "empty index", "trailer version"],
)
def test_a_doubtful_repair_needs_force(cli, dataset, damage, cause, kept):
    damage(dataset)
    before = files_of(dataset)
    assert "This needs --force" in cli("repair", "--dry-run", dataset).out
    cli("repair", dataset).assert_error(cause)
    assert files_of(dataset) == before
    assert cli("repair", "--force", dataset).status == 0
    write_counted(dataset, [7], "a")
    with bp5.open(dataset) as run:
        assert run["a"][:, 0].tolist() == [*range(kept), 7]


def test_the_words_in_a_path_make_no_repair_doubtful(dataset):
    renamed = dataset.rename(dataset.with_stem("from a later bp5"))
    cut(renamed / "data.0", 1)
    plan = bp5.repair(renamed, dry_run=True)
    assert "from a later bp5" in plan.steps_removed[0].message
    assert (plan.steps_kept, plan.needs_force) == (2, None)


def test_a_live_dataset_is_verified_but_not_repaired(dataset):
    with bp5.open(dataset, "a"):
        findings = bp5.verify(dataset).findings
        assert list(map(str, findings)) == ["remark: a writer has the dataset open"]
        with pytest.raises(bp5.LockedError):
            bp5.repair(dataset, force=True)


def test_a_dataset_from_a_32_bit_machine_is_unsupported_and_left_alone(path, cli):
    shutil.copytree(DATA / "adios2-2.12.1-1rank-kinds.bp", path)
    formats, at = bytearray((path / "mmd.0").read_bytes()), 0
    while at < len(formats):
        size = int.from_bytes(formats[at + 8 : at + 16], "little")
        at += 16 + 12  # The two lengths, and the ID.
        formats[at + 8 + 16] = 4  # The pointer size of the first structure.
        at += size
    (path / "mmd.0").write_bytes(formats)
    before = {file: file.read_bytes() for file in path.iterdir()}
    for command in (["verify"], ["ls"], ["repair"], ["repair", "--force"], ["repair", "-n"]):
        cli(*command, path).assert_error("32-bit machine")
    for use in (bp5.verify, bp5.repair, lambda path: bp5.open(path, "a")):
        with pytest.raises(bp5.UnsupportedError, match="32-bit"):
            use(path)
    assert {file: file.read_bytes() for file in path.iterdir()} == before


@pytest.fixture
def pattern(tmp_path):
    with bp5.Series(pattern := tmp_path / "diags" / "s_%T.bp", "w") as series:
        for index in 0, 5, 10:
            with series.iterations[index] as iteration:
                iteration.meshes["rho"] = np.arange(999.0)
    return pattern


def test_a_series_by_its_pattern_or_folder(cli, pattern):
    members = [cli("verify", pattern.with_name(f"s_{n}.bp")).rows[0] for n in (0, 5, 10)]
    for typed in pattern, pattern.parent, pattern.with_suffix(".%E"):
        assert cli("verify", typed).rows == [*members, f"{pattern} is sound: 3 members"]
        document = cli("verify", typed, "--json").json()
        assert (document["path"], document["ok"]) == (str(pattern), True)
        assert [member["iteration"] for member in document["members"]] == [0, 5, 10]


def test_every_member_of_a_damaged_series_gets_a_verdict(cli, pattern):
    (pattern.with_name("s_0.bp") / "md.idx").unlink()
    flip(pattern.with_name("s_5.bp") / "data.0", 4000)
    status, out, err = cli("verify", pattern.parent)
    assert (status, err) == (1, "")
    for words in "s_0.bp cannot be verified", "s_5.bp is damaged", "s_10.bp is sound":
        assert words in out
    assert out.endswith("is not sound: 2 of 3 members failed\n")
    status, out, _ = cli("verify", pattern, "--json")
    assert (status, json.loads(out)["ok"]) == (1, False)
    assert [member["ok"] for member in json.loads(out)["members"]] == [False, False, True]


def test_a_folder_with_one_member_stands_for_that_dataset(cli, pattern):
    for name in "s_0.bp", "s_5.bp":
        shutil.rmtree(pattern.with_name(name))
    assert cli("verify", pattern.parent) == cli("verify", pattern.with_name("s_10.bp"))


def test_a_pattern_without_members_and_a_folder_with_two_series(cli, pattern):
    cli("verify", pattern.with_name("t_%T.bp")).assert_error("no dataset matches")
    shutil.copytree(pattern.with_name("s_0.bp"), pattern.with_name("t_0.bp"))
    cli("verify", pattern.parent).assert_error("holds 2 series")
