"""Compressed blocks that bp5 does not write itself, made by changing stored bytes."""

import shutil
import struct

import blosc2
import numpy as np
import pytest

import bp5
from support import DATA
from support.arrays import assert_same, write_steps


def test_blosc_chunks_may_end_within_an_element(path):
    # ADIOS2 cuts a block after 2**31 - 33 bytes.
    write_steps(path, {"a": np.arange(5000) ** 3 % 1009}, compression="blosc", checksums=False)
    values = np.arange(5000) // 1000
    plain = values.tobytes()
    pieces = [plain[:10001], plain[10001:24000], plain[24000:]]
    body = struct.pack("<I", 3) + b"".join(blosc2.compress2(p, typesize=8) for p in pieces)
    stored = bytearray((path / "data.0").read_bytes())
    count_at = stored.index(struct.pack("<4BQ", 0, 1, 0, 0, len(plain))) + 19
    stored[count_at : count_at + len(body)] = body
    (path / "data.0").write_bytes(stored)
    with bp5.open(path) as run:
        assert_same(run["a"][0], values)
        assert_same(run["a"][0, 1249:1252], values[1249:1252])


def test_a_huge_shape_that_the_frame_denies_is_not_allocated(path):
    shutil.copytree(DATA / "legacy" / "bp4_mixed_framing.bp", path)
    with bp5.open(path) as run:
        name = next(iter(run.steps[0]))
        (length, *_), (extent, *_) = run.steps[0][name].blocks[0].shape, run.steps[0][name].shape
    stored = (path / "md.0").read_bytes()
    huge = struct.pack("<QQ", 2**45, 2**45)
    (path / "md.0").write_bytes(stored.replace(struct.pack("<QQ", length, extent), huge))
    with bp5.open(path) as run, pytest.raises(bp5.DamagedError, match="a frame holds"):
        run.steps[0][name].blocks[0].read()
