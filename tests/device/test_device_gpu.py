"""What the simulator cannot show: streams, memory spaces, other libraries and full sizes."""

import numpy as np
import pytest

import bp5
from bp5.device import DeviceArray, locate
from bp5.device._source import DeviceArraySource
from support.arrays import assert_same, sample
from support.devices import IS_SIMULATED, needs, run, stored

pytestmark = [
    pytest.mark.device,
    pytest.mark.gpu,
    pytest.mark.skipif(IS_SIMULATED, reason="needs a GPU: run make test-gpu"),
]

SLOW_FILL = """
extern "C" __global__ void fill(float* cells) {
  for (long long start = clock64(); clock64() - start < 500000000;) {}
  cells[threadIdx.x] = 1;
}
"""


@pytest.fixture
def cupy():
    import cupy

    return cupy


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.bp"


def exported(array, protocol, stream):
    """The array as another library would offer it, which works on `stream`."""

    def dlpack(_, **options):
        with stream:
            return array.__dlpack__(**options)

    if protocol == "dlpack":
        members = {"__dlpack__": dlpack, "__dlpack_device__": array.__dlpack_device__}
    else:
        interface = array.__cuda_array_interface__ | {"stream": stream.ptr}
        members = {"__cuda_array_interface__": interface, "owner": array}
    return type("Foreign", (), members)()


@pytest.mark.parametrize("protocol", ["cupy", "interface", "dlpack"])
@pytest.mark.parametrize("options", [{}, {"async_write": True}], ids=str)
def test_the_producers_stream_is_awaited(cupy, path, protocol, options):
    stored(path, cupy.ones(256, "f4"))  # Compiling bp5's part could outlast the producer.
    array, stream = cupy.zeros(256, "f4"), cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    cupy.RawKernel(SLOW_FILL, "fill")((1,), (256,), (array,), stream=stream)
    with stream if protocol == "cupy" else cupy.cuda.Stream(non_blocking=True):
        data = array if protocol == "cupy" else exported(array, protocol, stream)
        result = stored(path.with_name("late.bp"), data, {"copy": False}, **options)
    assert_same(result[...], np.ones(256, "f4"))


@pytest.mark.filterwarnings("ignore")  # Numba's are not bp5's.
def test_numba_arrays(path):
    cuda = pytest.importorskip("numba.cuda")
    values = np.asfortranarray(sample((20, 30)))
    array = stored(path, cuda.to_device(values, stream=cuda.stream()))
    assert_same(array.read(out=cuda.device_array((20, 30))).copy_to_host(), values)


@pytest.mark.filterwarnings("ignore")
def test_numba_managed_arrays(path):
    managed = pytest.importorskip("numba.cuda").managed_array(9)
    np.asarray(managed)[:] = range(9)
    for data, is_on_device in [(managed, True), (managed[2::2], True), (managed * 2, False)]:
        assert isinstance(locate(data), DeviceArray) == is_on_device
        assert_same(stored(path, data)[...], np.asarray(data))


def test_pytorch_tensors(path):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    values = sample((20, 30))
    array = stored(path, torch.from_numpy(values).cuda().T)
    out = torch.empty((30, 20), dtype=torch.float64, device="cuda")
    assert_same(array.read(out=out).cpu().numpy(), values.T)


def test_jax_arrays(path):
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX with CUDA")
    values = sample((20, 30), "f4")
    on_device = jax.device_put(values, jax.devices("gpu")[0])
    array = stored(path, on_device)
    assert_same(array[...], values)
    with pytest.raises(ValueError, match="read-only"):
        array.read(out=on_device)


def test_memory_spaces(cupy, path):
    managed = cupy.ndarray(9, "f8", cupy.cuda.malloc_managed(72))
    managed[...] = 3
    assert isinstance(locate(managed), DeviceArray)
    assert_same(stored(path, managed, {"memory": "host"})[...], np.full(9, 3.0))
    with pytest.raises(ValueError, match="managed or pinned"):
        locate(cupy.zeros(9), "host")
    with pytest.raises(ValueError, match="managed nor pinned"):
        locate(np.zeros(9), "device")


def test_no_context_is_created_on_another_device(cupy, path):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    code = """
import ctypes, sys, cupy, bp5
cupy.cuda.Device(1).use()
with bp5.open(sys.argv[1], "w", async_write=True) as out, out.step() as step:
    step.put("a", cupy.ones(10**7), copy=False)
flags, is_active = ctypes.c_uint(), ctypes.c_int()
state = ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState
print(state(0, ctypes.byref(flags), ctypes.byref(is_active)), is_active.value)
"""
    assert run(code, path) == "0 0\n"


@needs("zfpy")
def test_an_array_of_another_device(cupy, path):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    values, codec = sample((64, 64)), bp5.Zfp(rate=8)
    with cupy.cuda.Device(1):
        array = cupy.asarray(values)
    result = stored(path, array, {"copy": False}, compression=codec, async_write=True)
    expected = stored(path.with_name("host.bp"), values, compression=codec)[...]
    assert_same(result.read(out=array).get(), expected)
    assert cupy.cuda.Device().id == 0


@pytest.mark.parametrize("order", "CF")
def test_full_tiles(cupy, path, order):
    values = sample((203, 301, 402), "f4")
    array = cupy.asarray(values, order=order)
    result = stored(path, array)
    assert result.minmax == (values.min(), values.max())
    assert_same(result[...], values)
    assert cupy.array_equal(result.read(memory="device", order=order), array)


@pytest.mark.parametrize("order", "CF")
def test_full_tiles_of_zfp(cupy, order):
    zfpy = pytest.importorskip("zfpy")
    values = sample((203, 301, 402), "f4")
    array = cupy.asarray(values, order=order)
    source, stream = DeviceArraySource(locate(array), bp5.Zfp(rate=8)), bytearray()
    while len(stream) < source.encoded_size():
        stream += source.encoded_from(len(stream)).tobytes()
    assert stream == zfpy.compress_numpy(values, rate=8, write_header=False)
