"""Arrays so large that their values go into the HDF5 file without the library."""

import errno
import math
import os
import tempfile
from contextlib import ExitStack

import h5py
import numpy as np
import pytest

import bp5
from bp5._trees.hdf5 import Hdf5Store
from bp5._trees.hdf5_direct import Descriptor, DirectArray
from bp5._trees.store import ArraySpec
from support.arrays import file_size_limit, io_counter, linux_only, write_steps, write_tiled
from support.conversion_checks import assert_tree_holds


def noise(shape, dtype):
    values = np.random.default_rng(0).integers(0, 2**16, shape)
    return values % 2 == 0 if dtype == "?" else values.astype(dtype)


@pytest.mark.parametrize(
    ("shape", "dtype", "tile", "options"),
    [
        ((2**21 + 1,), "f8", (700_001,), {}),
        ((70, 131, 257), "f8", (32, 50, 100), {}),
        ((70, 131, 257), "f8", (32, 50, 100), {"memory": 2**20}),
        ((3, 2**20 + 5), "c8", (2, 2**18), {"memory": 2**21}),
        ((33, 2**15), "g", (20, 2**14), {}),
        ((4099, 4099), "?", (2000, 3000), {}),
    ],
)
def test_each_value_finds_its_place(path, tmp_path, shape, dtype, tile, options):
    values = noise(shape, dtype)
    write_tiled(path, values, tile)
    with h5py.File(bp5.convert(path, tmp_path / "out.h5", **options).target) as file:
        assert (file["a"].chunks, file["a"].dtype) == (None, values.dtype)
        assert np.array_equal(file["a"][0], values)


@pytest.mark.parametrize("seed", range(12))
def test_direct_copies_of_any_shape_find_their_places(path, tmp_path, seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 40, random.integers(0, 4)).tolist()
    shape = random.permutation([*lengths, 2**21 // math.prod(lengths) + 7]).tolist()
    values = noise(shape, "i8")
    write_tiled(path, values, [-(-n // int(random.integers(1, 5))) for n in shape])
    report = bp5.convert(path, tmp_path / "out.h5", memory=2 ** int(random.integers(20, 28)))
    assert report.bytes_copied == values.nbytes
    with h5py.File(report.target) as file:
        assert np.array_equal(file["a"][0], values)


def test_direct_copies_take_the_chosen_steps_that_hold_the_variable(path, tmp_path):
    large = noise(2**20, "f8")
    write_steps(path, *({"n": n} if n == 2 else {"a": large + n} for n in range(5)))
    with h5py.File(bp5.convert(path, tmp_path / "out.h5", steps=[1, 2, 4]).target) as file:
        assert np.array_equal(file["a"], [large + 1, large + 4])


def test_a_direct_copy_reads_each_byte_about_once_and_notices_damage(path, tmp_path):
    values = noise((64, 256, 256), "f8")
    write_tiled(path, values, (64, 64, 64))
    before = io_counter("rchar")
    bp5.convert(path, tmp_path / "out.h5")
    assert io_counter("rchar") - before < 1.1 * values.nbytes
    with (path / "data.0").open("r+b") as data:
        data.seek(values.nbytes // 3)
        data.write(b"damage")
    with pytest.raises(bp5.DamagedError, match="checksum"):
        bp5.convert(path, tmp_path / "damaged.h5")
    assert not (tmp_path / "damaged.h5").exists()


@pytest.mark.parametrize("tile", [(16, 16, 16), (64, 16, 16), (50, 200, 50)])
def test_each_step_is_read_as_suits_its_own_blocks(path, tmp_path, tile):
    values = noise((64, 256, 128), "f8")
    write_steps(path, {"a": values})
    write_tiled(path, -values, tile, mode="a")
    before = io_counter("rchar")
    target = bp5.convert(path, tmp_path / "out.h5").target
    assert io_counter("rchar") - before < 2.2 * values.nbytes
    with h5py.File(target) as file:
        assert np.array_equal(file["a"], [values, -values])


def test_compressed_blocks_give_several_runs_in_a_piece(path, tmp_path):
    values = noise((16, 512, 320), "i8")
    with bp5.open(path, "w", compression="blosc") as out, out.step() as step:
        for first in range(0, 512, 64):
            step.put("a", values[:, first : first + 64], shape=values.shape, start=(0, first, 0))
    with h5py.File(bp5.convert(path, tmp_path / "out.h5").target) as file:
        assert np.array_equal(file["a"][0], values)


def test_large_and_small_arrays_share_the_file(path, tmp_path):
    large = noise(2**20 + 3, "f8")
    steps = [{"a": large + n, "n": n, "b": -large, "s": "x" * n, "r": large[:n]} for n in (1, 2)]
    write_steps(path, *steps)
    assert_tree_holds(path, bp5.convert(path, tmp_path / "out.h5"))


def test_short_writes_are_continued(path, tmp_path, monkeypatch):
    pwrite, sizes = os.pwrite, []

    def write_a_part(descriptor, data, position):
        sizes.append(pwrite(descriptor, data[:100_003], position))
        return sizes[-1]

    write_steps(path, {"a": noise(2**21, "f8")})
    monkeypatch.setattr(os, "pwrite", write_a_part)
    assert_tree_holds(path, bp5.convert(path, tmp_path / "out.h5"))
    assert sum(sizes) == 2**24


def test_a_full_disk_leaves_no_target(path, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_steps(path, {"a": noise(2**21, "f8")})
    monkeypatch.setattr(os, "pwrite", refuse)
    with pytest.raises(OSError, match="No space"):
        bp5.convert(path, tmp_path / "out.h5")
    assert list(tmp_path.iterdir()) == [path]


def test_a_limit_on_the_file_size_is_named_as_the_cause(path, tmp_path):
    write_steps(path, {"a": noise(2**22, "f8")})
    with file_size_limit(2**23), pytest.raises(OSError, match="too large"):
        bp5.convert(path, tmp_path / "out.h5")
    assert list(tmp_path.iterdir()) == [path]


@linux_only
def test_space_is_not_reserved_outside_ext4():
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        descriptor = Descriptor(f"/proc/self/fd/{file.fileno()}")
        DirectArray(descriptor, 0, (2**20,), np.dtype("f8")).reserve()
        assert os.fstat(file.fileno()).st_blocks == 0


def test_a_write_that_outlasts_the_store_reaches_no_other_file(tmp_path):
    """An exception from a signal's handler can leave a worker behind."""
    with Hdf5Store(tmp_path / "out.h5", None) as store:
        store.create()
        store.add_array("a", ArraySpec((2**21,), np.dtype("f8"), None, ("x",)))
        array = store.array("a")
    with ExitStack() as files:
        others = [files.enter_context((tmp_path / str(n)).open("wb")) for n in range(20)]
        array[slice(0, 2),] = np.ones(2)
        assert not any(os.fstat(other.fileno()).st_size for other in others)
