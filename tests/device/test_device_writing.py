"""A device array is stored as the same values on the host would be."""

import sys
import weakref

import numpy as np
import pytest

import bp5
from bp5.device import locate
from bp5.device._select import backend
from bp5.device._source import DeviceArraySource
from bp5.device._view import DeviceArray, _is_on_device
from support.arrays import assert_same, sample
from support.devices import LAYOUTS, delay_transfers, needs, run, shrink_tiles, stored, to_device

pytestmark = pytest.mark.device

WRITERS = [
    {},
    {"aggregation": "EveryoneWritesSerial"},
    {"aggregation": "TwoLevelShm"},
    {"aggregation": "DataSizeBased"},
    {"merge_blocks": "rank"},
    {"async_write": True},
    {"async_write": True, "async_memory": 1024},
    {"async_write": True, "aggregation": "DataSizeBased"},
]


@pytest.fixture(autouse=True)
def _small_late_tiles(monkeypatch):
    shrink_tiles(monkeypatch)
    delay_transfers(monkeypatch)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.bp"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(2, 3), (1,), (301,), (7, 1, 61), (3, 4, 5, 6), (0, 3)], ids=str)
def test_every_layout_stores_its_logical_contents(path, layout, shape):
    values = sample(shape)
    assert_same(stored(path, LAYOUTS[layout](values))[...], values)


@pytest.mark.parametrize("dtype", "?bBhHiIlLefdFD")
def test_dtypes_and_their_bounds(tmp_path, dtype):
    values = sample((13, 47), dtype)
    array = stored(tmp_path / "device.bp", to_device(values, "F"))
    assert_same(array[...], values)
    assert array.minmax == stored(tmp_path / "host.bp", values).minmax


@pytest.mark.parametrize("gap", [np.s_[::7], np.s_[:400], np.s_[:]], ids=["some", "tiles", "all"])
@pytest.mark.parametrize("dtype", "efd")
def test_bounds_ignore_nan(tmp_path, gap, dtype):
    values = sample(900, dtype)
    values[500], values[gap] = -np.inf, np.nan
    array = stored(tmp_path / "device.bp", to_device(values))
    assert array.minmax == stored(tmp_path / "host.bp", values).minmax
    assert_same(array[...], values)


def test_scalars_and_kinds(path):
    values = sample((9, 11))
    with bp5.open(path, "w") as out, out.step() as step:
        step["scalar"] = to_device(np.float32(2.5))
        step.put("own", to_device(np.int16(3)), shape=bp5.LOCAL, copy=False)
        step.put("local", to_device(values), shape=bp5.LOCAL)
        step.put("joined", to_device(values), shape=bp5.JOINED)
        step.put("joined", values, shape=bp5.JOINED)
    step = bp5.open(path).steps[0]
    assert_same(step["scalar"][()], np.float32(2.5))
    assert_same(step["own"][...], np.array([3], "i2"))
    assert_same(step["local"].blocks[0].read(), values)
    assert_same(step["joined"][...], np.concatenate([values, values]))


@pytest.mark.parametrize("options", WRITERS, ids=str)
@pytest.mark.parametrize("codec", [None, pytest.param("blosc", marks=needs("blosc2")), "bzip2"])
@pytest.mark.parametrize("copy", [True, False])
def test_every_writer_is_done_with_the_array_unless_it_is_lent(path, options, codec, copy):
    values = sample((40, 30)).round(1)
    with bp5.open(path, "w", compression=codec, **options) as out, out.step() as step:
        for first in (0, 20):
            half = to_device(values[first : first + 20], "F")
            step.put("a", half, shape=values.shape, start=(first, 0), copy=copy)
            if copy:
                half[...] = 0
            del half
    array = bp5.open(path).steps[0]["a"]
    assert_same(array[...], values)
    assert array.minmax == (values.min(), values.max())


@needs("blosc2")
@pytest.mark.parametrize("is_compressible", [True, False])
def test_blosc_threads_share_one_source(path, monkeypatch, is_compressible):
    shrink_tiles(monkeypatch, tile=100_000, work=300_000)
    values = sample((300, 701), "u8") >> (60 * is_compressible)
    assert_same(stored(path, to_device(values, "F"), compression="blosc", threads=2)[...], values)


def test_a_full_device_leaves_the_copy_to_the_host(path, monkeypatch):
    def fail(_):
        raise MemoryError

    monkeypatch.setattr(DeviceArray, "copy", fail)
    values = sample((20, 30))
    assert_same(stored(path, to_device(values), aggregation="DataSizeBased")[...], values)


@pytest.mark.parametrize("options", WRITERS, ids=str)
def test_a_failing_device_publishes_nothing(path, monkeypatch, options):
    download, calls = backend().download, iter(range(99))

    def fail_once(*arguments):
        if next(calls, None) == 3:
            raise RuntimeError("the device is lost")
        download(*arguments)

    monkeypatch.setattr(backend(), "download", fail_once)
    with pytest.raises((RuntimeError, bp5.Error), match="the device is lost"):
        stored(path, to_device(sample((20, 30))), **options)
    assert not bp5.open(path).steps


@pytest.mark.parametrize("place", [None, bp5.JOINED, bp5.LOCAL], ids=str)
def test_host_codecs_get_slabs(path, place):
    values = sample((18, 9, 7)).round(1)
    array = stored(path, to_device(values, "F"), {"shape": place}, compression="bzip2")
    if place is bp5.LOCAL:
        assert_same(array.blocks[0].read(), values)
    else:
        assert max(block.read().nbytes for block in array.blocks) <= 2048
        assert_same(array[...], values)


def test_no_slab_of_a_misplaced_block_is_stored(path):
    with bp5.open(path, "w", compression="bzip2") as out, out.step() as step:
        with pytest.raises(ValueError, match="'a'"):
            step.put("a", to_device(sample((40, 30))), shape=(40, 30), start=(1, 0))
        step["b"] = 1
    assert list(bp5.open(path).steps[0]) == ["b"]


def test_a_source_serves_any_offset_and_fetches_ahead():
    values = sample((11, 30), "f4")
    source, expected = DeviceArraySource(locate(to_device(values, "F")), None), values.tobytes()
    for offset in [*np.random.default_rng(1).integers(0, values.size, 200) * 4, 1316, 1316, 0]:
        piece = source.cells_from(int(offset)).tobytes()
        assert len(piece) >= 4
        assert piece == expected[offset : offset + len(piece)]
    assert source._cells._queued == 1


def test_waiting_blocks_hold_no_pinned_buffers(path, monkeypatch):
    pinned, buffers, most = backend().pinned, [], 0

    def counted(device, size):
        nonlocal most
        buffers.append(weakref.ref(buffer := pinned(device, size)))
        most = max(most, sum(alive() is not None for alive in buffers))
        return buffer

    monkeypatch.setattr(backend(), "pinned", counted)
    with bp5.open(path, "w", aggregation="DataSizeBased") as out, out.step() as step:
        for number in range(5):
            step[str(number)] = to_device(sample((20, 30)))
        assert not buffers
    assert most == 2


def test_pinned_buffers_are_no_larger_than_a_tile(path, monkeypatch):
    pinned, sizes = backend().pinned, []
    monkeypatch.setattr(backend(), "pinned", lambda d, size: sizes.append(size) or pinned(d, size))
    shrink_tiles(monkeypatch, tile=256)
    stored(path, to_device(sample(1000)))
    assert sizes == [256, 256]


@pytest.mark.parametrize(
    "codec",
    [
        None,
        pytest.param(bp5.Blosc(), marks=needs("blosc2")),
        pytest.param(bp5.Zfp(precision=8), marks=needs("zfpy")),
        pytest.param(bp5.Zfp(accuracy=1e-12), marks=needs("zfpy")),
    ],
    ids=str,
)
@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux")
def test_host_memory_does_not_grow_with_the_array(path, codec):
    code = f"""
import sys, numpy as np, bp5
from support.devices import to_device
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
def write(array):
    with bp5.open(sys.argv[1], "w", compression={codec and f"bp5.{codec}"}) as out:
        with out.step() as step:
            step["a"] = array
array = to_device(np.broadcast_to(np.arange(512.0), (64, 512, 512)))[:, ::-1]
write(array[:1, :9])
open("/proc/self/clear_refs", "w").write("5")
before = peak()
write(array)
print(peak() - before)
"""
    assert float(run(code, path)) <= 64


def test_the_caller_can_say_from_where_to_reach_pinned_memory(tmp_path):
    values = sample((9, 11))
    shared = backend().adopt(to_device(values))[0].pinned(values.nbytes).view("f8").reshape(9, 11)
    shared[...] = values
    assert isinstance(locate(shared, "device"), DeviceArray)
    assert np.shares_memory(locate(locate(shared, "device"), "host"), np.asarray(shared))
    for memory in ("device", "host"):
        assert_same(stored(tmp_path / memory, shared, {"memory": memory})[...], values)
    with pytest.raises(ValueError, match="memory must be"):
        stored(tmp_path / "bad", values, {"memory": "gpu"})
    with pytest.raises(TypeError, match="list cannot be reached"):
        stored(tmp_path / "bad", [1], {"memory": "device"})


def test_dlpack_on_the_host_needs_no_device(path):
    values = sample((2, 3))
    methods = {name: getattr(values, name) for name in ("__dlpack__", "__dlpack_device__")}
    assert_same(stored(path, type("Bare", (), methods)())[...], values)


def test_a_host_array_that_dlpack_cannot_describe(path):
    class Sharded:
        def __dlpack_device__(self):
            raise BufferError

        def __array__(self, dtype=None, copy=None):
            return sample(5)

    assert_same(stored(path, Sharded())[...], sample(5))


def test_a_result_of_numbas_managed_array_is_on_the_host(path):
    class Managed(np.ndarray):
        """As Numba's: only the allocated array has `gpu_data`, but results share its class."""

        __cuda_ndarray__ = True

    managed = sample((9, 11)).view(Managed)
    managed.gpu_data = object()
    assert _is_on_device(managed)
    assert _is_on_device(managed[2:][::2].T)
    for result in (managed * 2, managed.copy()[1:]):
        assert locate(result) is result
        assert_same(stored(path, result)[...], np.asarray(result))


def test_a_cupy_that_fails_to_load_is_not_to_be_installed_again(tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text("raise ImportError('libcudart.so.13 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "0")
    for name in ("cupy", "bp5.device._cupy"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(ImportError, match=r"^[^[]*fails to load: libcudart.so.13 is missing$"):
        backend()


def test_without_cupy_the_error_says_what_to_install(path):
    code = """
import sys, bp5
assert not {"cupy", "numba"} & set(sys.modules)
sys.modules["cupy"] = None
interface = type("Interface", (), {"__cuda_array_interface__": {"data": (0, False)}})()
managed = type("Managed", (), {"__dlpack_device__": lambda _: (13, 0)})()
def attempt(action):
    try:
        action()
    except ImportError as error:
        print(error)
with bp5.open(sys.argv[1], "w") as out, out.step() as step:
    attempt(lambda: step.put("a", interface))
    attempt(lambda: step.put("a", managed))
    step["a"] = [1, 2]
array = bp5.open(sys.argv[1])["a"]
attempt(lambda: array.read(out=interface))
attempt(lambda: array.read(memory="device"))
"""
    printed = run(code, path, NUMBA_ENABLE_CUDASIM="0")
    assert printed.count("pip install '.[gpu-cu12]' or '.[gpu-cu13]'") == 4
