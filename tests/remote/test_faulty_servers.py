"""Whatever a server does, the result is the right values or a clear error without secrets."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import traceback

import numpy as np
import pytest

import bp5
from support import DATA
from support.arrays import assert_same
from support.remote_runs import FIELD, assert_is_run, contents, write_run
from support.small_series import write_series

PASSING = [503, 500, 429, "reset", "cut body", "short body"]
with_and_without_checksums = pytest.mark.parametrize("checksums", [True, False])


@pytest.fixture
def url(web, path):
    return f"{web.url}/{write_run(path).name}"


@pytest.fixture
def large(path):
    values = np.arange(2.0**22)
    with bp5.open(path, "w") as out, out.step() as step:
        step["x"] = values
    return values


@pytest.mark.parametrize("fault", PASSING)
def test_passing_failures_are_tried_again(web, url, fault):
    seen = set()

    def fails_once(request):
        key = request.method, request.path, request.headers.get("Range")
        return None if key in seen else seen.add(key) or fault

    web.fault = fails_once
    assert_is_run(bp5.open(url))


@pytest.mark.parametrize("fault", PASSING)
def test_lasting_failures_are_tried_only_a_few_times(web, url, fault):
    array = bp5.open(url).steps[0]["E"]
    web.forget()
    web.fault = lambda request: fault if request.method == "GET" else None
    with pytest.raises(OSError, match=r"(4 tries failed|too few bytes).*data\.0"):
        array[0, 0]
    # aiohttp itself tries once more after a reset.
    assert 4 <= sum(request.method == "GET" for request in web.requests) <= 16
    web.fault = lambda request: None
    assert_same(array[...], FIELD)


def test_a_server_that_is_down_is_no_missing_file(web, url):
    web.fault = lambda request: 503
    with pytest.raises(OSError, match="4 tries failed: 503") as caught:
        bp5.open(url)
    assert not isinstance(caught.value, FileNotFoundError)


def test_a_small_dataset_needs_no_ranges(web, url):
    web.fault = lambda request: "no ranges"
    assert_is_run(bp5.open(url))


def test_a_large_one_does_or_a_cache(web, large, tmp_path):
    web.fault = lambda request: "no ranges"
    with pytest.raises(OSError, match=r"ignores Range.*simplecache::"):
        bp5.open(f"{web.url}/run.bp")["x"][0, -1]
    options = {"simplecache": {"cache_storage": str(tmp_path / "cache")}}
    assert_same(bp5.open(f"simplecache::{web.url}/run.bp", storage_options=options)["x"][0], large)


def test_another_range_than_the_one_asked_for(web, large):
    web.fault = lambda request: "other range"
    with pytest.raises(OSError, match="when asked for bytes from"):
        bp5.open(f"{web.url}/run.bp")["x"][0, -1]


def test_missing_and_short_files(web, url, path):
    with pytest.raises(FileNotFoundError, match=r"other\.bp"):
        bp5.open(f"{web.url}/other.bp")
    os.truncate(path / "data.0", 1000)
    with pytest.raises(bp5.DamagedError, match=r"data\.0 is cut short: it has 1000 bytes"):
        bp5.open(url).steps[1]["E"][...]
    (path / "data.0").unlink()
    with pytest.raises(bp5.DamagedError, match=r"run\.bp/data\.0 is missing"):
        bp5.open(url).steps[1]["E"][...]
    assert bp5.open(url)["time"][:].tolist() == [0, 1, 2]


@with_and_without_checksums
@pytest.mark.parametrize("has_tags", [True, False])
def test_a_dataset_that_is_replaced_before_any_one_request(web, path, checksums, has_tags):
    web.has_tags = has_tags
    for before in itertools.count():
        write_run(path, checksums=checksums)
        web.fault = lambda request: None
        run, numbers = bp5.open(f"{web.url}/run.bp"), itertools.count()

        def replace(request, before=before, numbers=numbers):
            with web.lock:
                if next(numbers) == before:
                    write_run(path, offset=100, checksums=checksums)

        web.fault = replace
        try:
            planes = [step["E"][3, 3] for step in run.steps]
        except bp5.DamagedError as error:
            planes = str(error)
        if isinstance(planes, str):
            assert "replaced after it was opened" in planes
        else:
            assert_same(np.stack(planes), np.stack([FIELD[3, 3] + n for n in range(3)]))
        if next(numbers) <= before:
            break
    assert before >= 3


@with_and_without_checksums
@pytest.mark.parametrize("steps", [3, 4])
def test_one_object_that_is_replaced(web, path, tmp_path, checksums, steps):
    run = bp5.open(f"{web.url}/{write_run(path, checksums=checksums).name}")
    run.steps[0]["E"][0]
    other = write_run(tmp_path / "other.bp", steps, offset=100, checksums=checksums)
    shutil.move(other / "data.0", path / "data.0")
    with pytest.raises(bp5.DamagedError, match=r"data\.0 was cut back or replaced"):
        run.steps[1]["E"][0, 0]


def test_a_refresh_that_finds_another_run_does_not_adopt_it(web, path):
    run = bp5.open(f"{web.url}/{write_run(path, checksums=False).name}")
    array = run.steps[0]["E"]
    write_run(path, offset=100, checksums=False)
    for action in (run.refresh, array.read):
        with pytest.raises(bp5.DamagedError, match="replaced"):
            action()


@pytest.mark.parametrize("status", [400, 401, 403, 404, 503])
@pytest.mark.parametrize("way", ["login", "query", "header"])
def test_secrets_stay_out_of_all_text(web, url, cli, status, way):
    secret, options = "hunter" + "2000", None
    if way == "header":
        options = {"headers": {"Authorization": f"Bearer {secret}"}}
    else:
        url = url.replace("//", f"//me:{secret}@") if way == "login" else f"{url}?sig={secret}"
    run = bp5.open(url, storage_options=options)
    shown = [run, run.path, run.steps, run.steps[0], bp5.verify(run.path)]
    texts = [*map(repr, shown), str(run.path), run._repr_html_(), run.steps[0]._repr_html_()]
    texts += [cli(*words).text for words in [("ls", url), ("verify", url, "--json")]]
    texts.append(cli("dump", url, "E", "--steps", "7:8").text)
    with bp5.EventSet() as events:
        texts.append(repr(events.open(url, storage_options=options).arguments))
    web.fault = lambda request: status
    with pytest.raises((OSError, bp5.Error)) as caught:
        run.steps[0]["E"][0]
    texts += [*traceback.format_exception(caught.value), repr(caught.value)]
    assert isinstance(caught.value, PermissionError) == (status in (401, 403))
    assert [text for text in texts if secret in text] == []


def test_ctrl_c_interrupts_requests_that_get_no_answer(web, large):
    stalled, released = threading.Event(), threading.Event()

    def stall(request):
        if request.path.endswith("data.0"):
            stalled.set()
            released.wait()

    web.fault = stall
    code = f"import bp5; bp5.open('{web.url}/run.bp')['x'][...]"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as child:
        try:
            assert stalled.wait(60)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=25)[1]
        finally:
            released.set()
            child.kill()


def test_a_longer_object_that_begins_alike_is_no_growth_of_a_closed_dataset(web, path, tmp_path):
    run = bp5.open(f"{web.url}/{write_run(path, checksums=False).name}")
    run.steps[0]["E"][0]
    with (path / "data.0").open("r+b") as file:
        file.seek(FIELD.nbytes)
        file.write(bytes(3 * FIELD.nbytes))
    with pytest.raises(bp5.DamagedError, match="replaced"):
        run.steps[1]["E"][0]


def test_appending_is_growth(web, path):
    run = bp5.open(f"{web.url}/{write_run(path, checksums=False).name}")
    run.steps[0]["E"][0]
    with bp5.open(path, "a", checksums=False) as out, out.step() as step:
        step["E"] = FIELD
    assert_same(run.steps[1]["E"][0], FIELD[0] + 1)


@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_a_cache_does_not_hide_a_replacement(web, path, tmp_path, cache):
    url = f"{cache}::{web.url}/{write_run(path, checksums=False).name}"
    options = {cache: {"cache_storage": str(tmp_path / "cache")}}
    run = bp5.open(url, storage_options=options)
    write_run(path, 4, offset=100, checksums=False)
    with pytest.raises(bp5.DamagedError, match="replaced"):
        run["E"][:, 0]
    assert bp5.open(url, storage_options=options)["time"][:].tolist() == [100, 101, 102, 103]


@pytest.mark.parametrize("form", ["//me:hunter/2@{}", "//me:hunter 2@{}", "//{}?a=b::hunter2"])
def test_odd_secrets(web, form):
    with pytest.raises((OSError, ValueError)) as caught:
        bp5.open("http:" + form.format(f"127.0.0.1:{web.server_port}/absent.bp"))
    assert "hunter" not in str(caught.value)


def test_bp3_where_missing_names_are_forbidden(web, tmp_path):
    shutil.copy(original := DATA / "legacy/bp3_adios1.13_r1.bp", tmp_path / "old.bp")
    web.fault = lambda request: None if request.path == "/old.bp" else 403
    assert contents(f"{web.url}/old.bp") == contents(original)


def test_a_member_that_the_server_refuses_is_not_skipped(web, tmp_path):
    write_series(tmp_path / "my data_%T.bp")
    web.lists, web.fault = True, lambda request: 403 if "_50" in request.path else None
    with pytest.raises(PermissionError, match="data_50"):
        bp5.Series(f"{web.url}/my data_%T.bp")
