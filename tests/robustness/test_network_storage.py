"""Network storage: the options, the requests that it gets, and the habits of NFS's client."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bp5
from support import PROGRAMS, ROOT, TESTS
from support.arrays import assert_same, linux_only
from support.processes import preloading, run_process

PROGRAM = PROGRAMS / "on_network_storage.py"


@pytest.fixture(scope="module")
def nfs(tmp_path_factory):
    """`nfs(habit)` is the environment in which each process is a client with that habit."""
    env = preloading(TESTS / "support/nfs_model.c", tmp_path_factory.mktemp("nfs"))
    return lambda habit: env | {"NFS": habit, "BP5_RANKS_PER_NODE": "1"}


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    env = preloading(ROOT / "benchmarks/far_storage.c", tmp_path_factory.mktemp("far"))
    return env | {"FAR_ROOT": str(tmp_path_factory.getbasetemp())}


def call(env, *arguments):
    return json.loads(run_process([sys.executable, PROGRAM, *arguments], env=env))


@pytest.mark.parametrize("storage", ["network", "nfs"])
@pytest.mark.parametrize("compression", [None, "bzip2"])
@pytest.mark.parametrize("request_size", ["4KB", "100KB", None])
def test_values_do_not_depend_on_the_storage(path, storage, compression, request_size):
    random = np.random.default_rng(1)
    values = random.integers(0, 99, (3, 40, 50, 60)).astype("f8")
    options = {"storage": storage, "request_size": request_size}
    with bp5.open(path, "w", compression=compression, **options) as out:
        for mesh in values:
            with out.step() as step:
                step["whole"], step["view"] = mesh, mesh[:, ::2]
                for row in random.permutation(40):
                    step.put("rows", mesh[row : row + 1], shape=mesh.shape, start=(row, 0, 0))
    assert not bp5.verify(path).findings
    for gap, verify in [(0, True), (None, False)]:
        with bp5.open(path, join_gap=gap, verify=verify, **options) as run:
            assert run.storage == storage
            assert_same(run["view"][...], values[:, :, ::2])
            for index in [..., np.s_[:, :, 7], np.s_[::2, 3:30:4, :, 5], np.s_[1, [2, 9], 5:]]:
                assert_same(run["whole"][index], values[index])
                assert_same(run["rows"][index], values[index])


def test_the_configuration_file_describes_the_storage(path, tmp_path):
    (tmp_path / "io.toml").write_text('storage = "nfs"\nrequests_in_flight = 2')
    bp5.open(path, "w", config=tmp_path / "io.toml").close()
    assert bp5.open(path, config=tmp_path / "io.toml").storage == "nfs"


@pytest.mark.parametrize("mode", ["r", "w"])
@pytest.mark.parametrize(
    "option",
    [{"storage": "tape"}, {"request_size": 1}, {"requests_in_flight": 0}, {"join_gap": -1}],
)
def test_a_bad_description_is_refused(path, mode, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        bp5.open(path, mode, **option)
    assert not path.exists()


@linux_only
@pytest.mark.parametrize("compression", [None, "bzip2"])
@pytest.mark.parametrize(("steps", "blocks"), [(1, 1000), (300, 1)])
def test_small_blocks_and_steps_share_their_requests(far, path, compression, steps, blocks):
    with bp5.open(path, "w", compression=compression) as out:
        for _ in range(steps):
            with out.step() as step:
                for block in range(blocks):
                    step.put("a", np.ones(200), shape=(200 * blocks,), start=(200 * block,))
    total, requests, _ = call(far, "sum_of", path, "a")
    assert total == 200 * steps * blocks
    assert requests <= 30


@linux_only
def test_the_members_of_a_series_are_opened_side_by_side(far, tmp_path):
    pattern = tmp_path / "diags_%T.bp"
    with bp5.Series(pattern, "w") as series:
        for index in range(1000):
            series.iterations[index].close()
    found, requests, threads = call(far, "count_iterations", pattern, "{}")
    assert found == 1000
    assert requests <= 16_000
    assert threads > 1
    found, requests, _ = call(far, "count_iterations", pattern, '{"defer_iteration_parsing": true}')
    assert found == 1000
    assert requests <= 1100


@linux_only
@pytest.mark.parametrize(
    ("habit", "options"),
    [
        ("page", {"subfiles": 1}),
        ("page", {"subfiles": 1, "aggregation": "DataSizeBased"}),
        ("absent", {"async_write": True}),
    ],
)
def test_two_nodes_write_on_nfs(mpirun, nfs, path, habit, options):
    mpirun(2, PROGRAM, "write_joined", path, json.dumps(options), env=nfs(habit))
    assert not bp5.verify(path).findings
    assert_same(bp5.open(path)["a"][...], np.ones((4, 205_002)))


@linux_only
def test_a_commit_that_returned_survives_a_late_quota_error(nfs, path):
    assert call(nfs("late"), "write_past_the_quota", path) == 2
    assert_same(bp5.open(path)["a"][...], np.ones((2, 100_000)))


@linux_only
def test_a_follower_on_another_node_gets_every_step(nfs, path):
    with ThreadPoolExecutor(1) as thread, bp5.open(path, "w") as out:
        following = thread.submit(call, nfs("attr"), "follow", path)
        for n in range(4):
            with out.step() as step:
                step["a"] = np.full(1000, float(n))
            while not (following.done() or path.with_name("following").exists()):
                time.sleep(0.01)
    assert following.result() == [0, 1000, 2000, 3000]
