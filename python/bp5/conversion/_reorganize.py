"""`bp5.reorganize`: a conversion to BP5 that cuts the arrays anew."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from bp5._base.block_array import BlockArray
from bp5._base.boxes import start_of, whole
from bp5._base.collective import Team
from bp5._base.location import PathLike, StorageOptions
from bp5.conversion._chunking import written_boxes
from bp5.conversion._convert import Task, carry_out
from bp5.conversion._job import Job, Report
from bp5.conversion._paths import FORMATS, source_path, target_path
from bp5.conversion._targets.steps_to_bp import Part
from bp5.layouts import Layout


def reorganize(
    source: PathLike,
    target: PathLike,
    *,
    decomposition: Sequence[int] | None = None,
    chunks: Sequence[int] | None = None,
    steps: str | slice | int | Iterable[int] | None = None,
    variables: str | Iterable[str] | None = None,
    compression: Any = None,
    memory: int = 256 * 2**20,
    force: bool = False,
    plain: bool = False,
    comm: Any = None,
    progress: Callable[[float, float], None] | None = None,
    storage_options: StorageOptions = None,
) -> Report:
    """Rewrite a dataset or an openPMD series as BP5 with regular blocks, by default contiguous.

    Cells that no block covers stay unwritten. With `comm` this is collective. The other
    parameters are those of `convert`.

    Parameters
    ----------
    decomposition
        The number of blocks along each axis, for the arrays with that many axes.
    chunks
        Instead, the shape of a block. With either, all other arrays become contiguous.
    memory
        The bytes that each rank may take for values. A block of more than a quarter of it is
        stored as several slabs.
    """

    def plan(team: Team) -> Task:
        origin, path = source_path(source, storage_options), target_path(target)
        if (kind := FORMATS.get(path.suffix.lower(), "bp5")) != "bp5":
            raise ValueError(f"{path}: reorganize writes BP5; convert writes {kind}")
        job = Job(team, steps, variables, compression, memory, progress)
        cut = _RegularBlocks(job, Layout(decomposition, chunks))
        return Task(job, origin, path, kind, plain, cut, cut.require_use)

    return carry_out(plan, comm, force)


class _RegularBlocks:
    """A `Decomposition`. Every rank shows it every array."""

    def __init__(self, job: Job, layout: Layout) -> None:
        self._job, self._layout = job, layout
        self._ndims: set[int] = set()

    def __call__(self, array: BlockArray, most_bytes: int) -> Iterator[Part]:
        shape, origin = array.shape, (0,) * len(array.shape)
        self._ndims.add(len(shape))
        written = written_boxes(array)
        piece = None
        for piece in self._layout.pieces(shape, written, most_bytes // array.dtype.itemsize):
            for box in piece.boxes:
                yield array, box, start_of(box)
        if piece is None:  # An empty block keeps the variable.
            yield array, whole(origin), origin
        elif piece.is_slab and len(shape) == self._layout.ndim:
            self._job.remark("blocks of more than a quarter of the memory are stored as slabs")

    def require_use(self) -> None:
        if (ndim := self._layout.ndim) is not None and ndim not in self._ndims:
            found = " and ".join(f"{n}-D" for n in sorted(self._ndims)) or "no"
            raise ValueError(f"the layout is for {ndim}-D arrays, but the source has {found} ones")
