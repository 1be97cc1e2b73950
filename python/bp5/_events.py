"""`bp5.EventSet`."""

from typing import Any, Unpack

from numpy.typing import NDArray

from bp5 import _open
from bp5._base.location import PathLike, locate
from bp5._options.options import ReadOptions
from bp5._read.array import Array
from bp5._read.reader import Reader
from bp5._read.variable import Variable
from bp5._tasks.operation import Operation, OperationGroup, start


class EventSet(OperationGroup):
    """Collects operations that run in the background. Leaving its ``with`` block waits for them.

    Pass it as ``events=`` to `bp5.open` for writing: opening, steps and closing then join the set.
    After a failure, it refuses new work until the failure has been seen.
    """

    def open(self, path: PathLike, **options: Unpack[ReadOptions]) -> Operation[Reader]:
        """Open a dataset for reading, after all that is queued for it."""
        self._raise_unseen()
        where = locate(path, options.pop("storage_options", None))  # Reports show the options.
        return self._add(start(where, "open", options, lambda: _open.open(where, "r", **options)))

    def read(
        self,
        array: Array | Variable,
        index: Any = ...,
        *,
        out: NDArray[Any] | None = None,
        fill_value: Any = 0,
    ) -> Operation[Any]:
        """As ``array.read_async(...)``, within the set."""
        self._raise_unseen()
        return self._add(array.read_async(index, out=out, fill_value=fill_value))
