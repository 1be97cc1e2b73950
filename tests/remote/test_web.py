"""Reading from a web server that lists no folders, unless a test says so."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import xarray

import bp5
from support import DATA
from support.arrays import assert_same, counting
from support.remote_runs import FIELD, assert_is_run, contents, write_run
from support.small_series import INDICES, write_series
from support.web_server import serving

STORED = sorted([*DATA.glob("*.bp"), *DATA.glob("*.bp5"), *DATA.glob("legacy/*.bp")])
HANDFUL = 10
"""Of requests. Opening takes six, side by side."""
LONG_DELAY = 0.2
"""So that requests which are sent side by side overlap, on a busy machine too."""


@pytest.mark.parametrize("dataset", STORED, ids=lambda path: path.stem)
def test_stored_datasets_read_as_from_the_disk(dataset):
    with serving(DATA) as web:
        url = f"{web.url}/{dataset.relative_to(DATA)}"
        assert contents(url) == contents(dataset)
        here, there = bp5.verify(dataset), bp5.verify(url)
    assert (there.ok, there.bytes_checked) == (here.ok, here.bytes_checked)


@pytest.mark.parametrize("options", [{}, {"compression": "blosc"}, {"checksums": False}], ids=str)
def test_opening_and_a_plane_take_few_round_trips(web, path, options):
    field = np.random.default_rng(0).random((128, 128, 128))
    with bp5.open(path, "w", **options) as out, out.step() as step:
        step["E"] = field
    web.delay = LONG_DELAY
    assert_same(bp5.open(f"{web.url}/run.bp").steps[0]["E"][64], field[64])
    assert web.round_trips <= 6
    assert web.bytes_sent < field.nbytes / 32 or "compression" in options


@pytest.mark.parametrize("compression", [None, "blosc", "bzip2"])
def test_a_thousand_small_blocks_take_a_handful_of_requests(web, path, compression):
    values = counting(1000, 256)
    with bp5.open(path, "w", compression=compression) as out, out.step() as step:
        for row in range(1000):
            step.put("x", values[row : row + 1], shape=values.shape, start=(row, 0))
    assert_same(bp5.open(f"{web.url}/run.bp").steps[0]["x"][...], values)
    assert len(web.requests) <= HANDFUL


@pytest.mark.parametrize("scalars", [1, 1000])
def test_a_history_takes_a_handful_of_requests(web, path, scalars):
    with bp5.open(path, "w") as out:
        for n in range(300):
            with out.step() as step:
                step["x"] = counting(64) + n
                for i in range(scalars):
                    step[f"s{i}"] = n
    run = bp5.open(f"{web.url}/run.bp")
    assert run["s0"][:].tolist() == list(range(300))
    assert run["x"][:, 5].tolist() == (counting(64)[5] + np.arange(300)).tolist()
    assert len(web.requests) <= HANDFUL + 3 * (scalars > 1)


def test_a_history_in_bp4_takes_one_request_for_all_steps():
    with serving(DATA) as web:
        run = bp5.open(f"{web.url}/legacy/bp4_2.12_kinds_r4.bp")
        before = len(web.requests)
        found = run["gval_all_ranks"][:]
        assert len(web.requests) - before <= 2  # Another may check that it is still the same.
    stored = bp5.open(DATA / "legacy/bp4_2.12_kinds_r4.bp")
    assert found.tolist() == [step["gval_all_ranks"][()] for step in stored.steps]


def test_checksums_cover_even_one_value(web, path):
    with (write_run(path, steps=1) / "data.0").open("r+b") as file:
        file.seek(100)
        file.write(b"wrong")
    with pytest.raises(bp5.DamagedError, match=r"data\.0, byte 0: checksum mismatch"):
        bp5.open(f"{web.url}/run.bp").steps[0]["E"][0, 0, 0]
    assert not bp5.verify(f"{web.url}/run.bp").ok


@pytest.mark.parametrize("checksums", [True, False])
def test_following_a_live_writer(web, path, checksums):
    with bp5.open(path, "w", checksums=checksums) as out:
        steps = bp5.open(f"{web.url}/run.bp").follow(timeout=60)
        for n in range(3):
            with out.step() as step:
                step["E"] = FIELD + n
            assert_same(next(steps)["E"][2], FIELD[2] + n)
    assert list(steps) == []


def test_a_token_in_the_query_goes_with_every_request(web, path):
    write_run(path)
    web.fault = lambda request: None if request.query == "token=abc" else 403
    assert_is_run(bp5.open(f"{web.url}/run.bp/?token=abc"))


@pytest.mark.parametrize("key", [None, "http"])
def test_options_reach_the_server_from_workers_too(web, path, key):
    write_run(path)
    web.fault = lambda request: None if request.headers.get("X-Key") == "abc" else 401
    options = {"headers": {"X-Key": "abc"}}
    run = bp5.open(f"{web.url}/run.bp", storage_options={key: options} if key else options)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        total = bp5.to_dask(run["E"]).sum().compute(scheduler="processes", pool=workers)
    assert total == pytest.approx(run["E"][...].sum())


FORKING = """
import os, sys, threading, warnings
import bp5
warnings.simplefilter("ignore", DeprecationWarning)
run = bp5.open(sys.argv[1])
def refresh():
    while True:
        run.refresh()
threading.Thread(target=refresh, daemon=True).start()
for _ in range(5):
    if (child := os.fork()) == 0:
        os._exit(run.steps[1]["E"][0, 0, 0].item() != float(sys.argv[2]))
    print(os.waitpid(child, 0)[1])
"""


def test_a_child_reads_although_a_thread_of_its_parent_was_fetching(web, path, python):
    write_run(path)
    web.delay = 0.01
    assert python(FORKING, f"{web.url}/run.bp", FIELD.flat[0] + 1).split() == ["0"] * 5


def test_threads_share_a_reader(web, path):
    run, sums = bp5.open(f"{web.url}/{write_run(path, checksums=False).name}"), {}
    threads = [
        threading.Thread(target=lambda n=n: sums.update({n: run.steps[n % 3]["E"][n].sum()}))
        for n in range(8)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert sums == {n: (FIELD[n] + n % 3).sum() for n in range(8)}


def test_xarray_and_queries(web, path):
    url = f"{web.url}/{write_run(path).name}"
    xarray.testing.assert_identical(
        xarray.open_dataset(url, engine="bp5"), xarray.open_dataset(path)
    )
    lazy = pickle.loads(pickle.dumps(xarray.open_dataset(url, engine="bp5", chunks={})))
    assert float(lazy["E"].max()) == FIELD.max() + 2
    assert bp5.query(url, f"E > {FIELD.max()}").count() == 3


@pytest.mark.parametrize("name", ["run.bp", "run.%E", "data_%06T.bp", "data_%T.%E"])
def test_series(web, tmp_path, name):
    write_series(tmp_path / name)
    web.lists = "T" in name
    with bp5.Series(f"{web.url}/{name}") as series:
        assert list(series.iterations) == INDICES
        assert_same(series.iterations[50].meshes["E"]["x"].read(), counting(4, 6) + 50)
    assert len(bp5.to_dask_dataframe(f"{web.url}/{name}", "electrons").compute()) == 15


@pytest.mark.parametrize("status", [403, 404])
def test_a_pattern_says_that_it_needs_a_listing(web, tmp_path, status):
    write_series(tmp_path / "data_%T.bp")
    web.fault = lambda request: status if request.path == "/" else None
    with pytest.raises(FileNotFoundError, match="%T needs a listing"):
        bp5.Series(f"{web.url}/data_%T.bp")
    assert list(bp5.Series(f"{web.url}/data_50.bp").iterations) == [50]


def test_verifying_many_small_arrays_takes_them_side_by_side(web, path):
    with bp5.open(path, "w") as out:
        for n in range(64):
            with out.step() as step:
                step["x"] = counting(8) + n
    web.delay = LONG_DELAY
    assert bp5.verify(f"{web.url}/run.bp").bytes_checked == 64 * counting(8).nbytes
    assert web.round_trips < 32
