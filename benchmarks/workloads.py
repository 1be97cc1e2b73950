"""What one rank writes in each step, after the output of VPIC, E3SM and WarpX."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Region = tuple[slice, ...]

PARTICLES_PER_RANK = 8 * 2**20
PROPERTIES = ("x", "y", "z", "px", "py", "pz", "id1", "id2")
CLIMATE_ARRAYS, CLIMATE_SCALARS, CLIMATE_CELLS = 525, 1000, 32
EDGE, BOX, GHOST_CELLS = 384, 64, 2
MESH = (EDGE,) * 3


class Block(NamedTuple):
    name: str
    values: NDArray[Any]
    shape: tuple[int, ...] = ()
    """Of the global array. A scalar has none."""
    start: tuple[int, ...] = ()

    @property
    def region(self) -> Region:
        return region_of(self.start, self.values.shape)


def region_of(start: Sequence[int], count: Sequence[int]) -> Region:
    return tuple(slice(first, first + n) for first, n in zip(start, count, strict=True))


def wave(region: Region) -> NDArray[np.float64]:
    """That part of the mesh."""
    i, j, k = np.ogrid[region]
    values: NDArray[np.float64] = np.sin(i / 20) * np.cos(j / 33) + np.sin(k / 50)
    return values


def particles(rank: int, ranks: int) -> list[Block]:
    n = PARTICLES_PER_RANK
    table = np.random.default_rng(rank).random((len(PROPERTIES), n), np.float32)
    return [Block(*row, (ranks * n,), (rank * n,)) for row in zip(PROPERTIES, table, strict=True)]


def climate(rank: int, ranks: int) -> list[Block]:
    n = CLIMATE_CELLS
    table = np.random.default_rng(rank).random((CLIMATE_ARRAYS, n))
    blocks = [
        Block(f"atm/field_{i:03}", row, (ranks * n,), (rank * n,)) for i, row in enumerate(table)
    ]
    return blocks + [Block(f"atm/scalar_{i:04}", np.array(i / 7)) for i in range(CLIMATE_SCALARS)]


def probe(rank: int, ranks: int) -> list[Block]:
    """So little that only the cost of each step counts."""
    return [b for b in climate(rank, ranks) if b.name in ("atm/field_000", "atm/scalar_0700")]


def boxes(rank: int, ranks: int) -> list[Block]:
    corners = BOX * np.indices((EDGE // BOX,) * 3).reshape(3, -1).T
    own = np.random.default_rng(0).permutation(corners)[rank::ranks].tolist()
    return [Block("B", wave(region_of(start, (BOX,) * 3)), MESH, tuple(start)) for start in own]


def slabs(rank: int, ranks: int) -> list[Block]:
    thickness = EDGE // ranks
    start = (rank * thickness, 0, 0)
    return [Block("B", wave(region_of(start, (thickness, EDGE, EDGE))), MESH, start)]


def ghosts(rank: int, ranks: int) -> list[Block]:
    [slab] = slabs(rank, ranks)
    interior = (slice(GHOST_CELLS, -GHOST_CELLS),) * 3
    return [slab._replace(values=np.pad(slab.values, GHOST_CELLS)[interior])]


def fortran(rank: int, ranks: int) -> list[Block]:
    [slab] = slabs(rank, ranks)
    return [slab._replace(values=np.asfortranarray(slab.values))]


WORKLOADS: dict[str, Callable[[int, int], list[Block]]] = {
    make.__name__: make for make in (particles, climate, probe, boxes, slabs, ghosts, fortran)
}
