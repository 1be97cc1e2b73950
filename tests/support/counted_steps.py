"""Steps whose contents follow from one number, and ways to damage their files.

The array "a" is [n, n], as in `adios2_peer.write_counting`. "field" spans several checksum tiles.
"""

import os
import re

import numpy as np

import bp5

FIELD_LENGTH = 20_000


def field_of(n):
    return np.arange(FIELD_LENGTH) + n * FIELD_LENGTH


def put_counted(step, n, comm=None):
    """Put this rank's share of the step with the number `n`."""
    rank, ranks = (comm.rank, comm.size) if comm else (0, 1)
    for name, whole in {"a": np.array([n, n]), "field": field_of(n)}.items():
        start, stop = (len(whole) * edge // ranks for edge in (rank, rank + 1))
        if stop > start:
            step.put(name, whole[start:stop], shape=whole.shape, start=(start,))


def add_counted(out, numbers, comm=None):
    steps = []
    for n in numbers:
        with out.step() as step:
            put_counted(step, n, comm)
        steps.append(step)
    return steps


def write_counted(path, numbers, mode="w", comm=None, **options):
    with bp5.open(path, mode, comm=comm, **options) as out:
        add_counted(out, numbers, comm)


def number_of(step):
    """Read the whole step, and require that all of it belongs to one number."""
    n, again = step["a"][...].tolist()
    assert n == again
    if "field" in step:
        np.testing.assert_array_equal(step["field"][...], field_of(n))
    return n


def read_counted(path):
    with bp5.open(path) as run:
        return [number_of(step) for step in run.steps]


def assert_adios2_read(arrays, numbers, with_field=None):
    """`arrays` is from `adios2_peer.read_counting`."""
    assert [a.tolist() for a in arrays["a"]] == [[n, n] for n in numbers]
    fields = [field_of(n) for n in (numbers if with_field is None else with_field)]
    np.testing.assert_array_equal(arrays["field"], fields)


def files_of(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def files_but_generation(path):
    """Equal for two runs that wrote the same, although each has drawn its own generation.

    The checksums that depend on it are verified and left out, and the blocks are given as read.
    """
    files = files_of(path)
    trailer = rb"(?s).{4}(.{8}).{4}(\x89bp5end)"
    files["md.0"] = re.sub(trailer, rb"\1\2", files["md.0"])
    files |= {name: len(content) for name, content in files.items() if name.startswith("data.")}
    with bp5.open(path, verify=True) as run:
        arrays = [array for step in run.steps for array in step.values() if array.dtype != object]
        blocks = [block.read() for array in arrays for block in array.blocks]
    # NumPy leaves the padding of a long double as it finds it.
    return files, [repr(b.tolist()) if b.dtype.char == "g" else b.tobytes() for b in blocks]


def flip(file, position):
    content = bytearray(file.read_bytes())
    content[position] ^= 0x10
    file.write_bytes(content)


def cut(file, count):
    os.truncate(file, file.stat().st_size - count)
