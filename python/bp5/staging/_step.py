"""One step on a simulation rank."""

import copy
import operator
from collections.abc import Callable, Iterator, MutableMapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

import bp5
from bp5.staging._messages import describe
from bp5.staging._step_data import GlobalArray, LooseBlock, StepData

if TYPE_CHECKING:
    from bp5.staging._writer import StagedWriter


class NotedAttributes(MutableMapping[str, Any]):
    """Passes a copy of each value that `checked` has accepted to `note`."""

    def __init__(self, checked: MutableMapping[str, Any], note: Callable[[str, Any], None]) -> None:
        self._checked, self._note = checked, note

    def __setitem__(self, name: str, value: Any) -> None:
        self._checked[name] = value
        self._note(name, copy.deepcopy(value))

    def __delitem__(self, name: str) -> None:
        del self._checked[name]

    def __getitem__(self, name: str) -> Any:
        return self._checked[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._checked)

    def __len__(self) -> int:
        return len(self._checked)

    def __repr__(self) -> str:
        return repr(self._checked)


def _extents(value: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, value if np.iterable(value) else [value]))


class StagedStep:
    """Like `bp5.StepWriter`. Nothing leaves the rank until all simulation ranks commit."""

    def __init__(self, writer: "StagedWriter", checked: bp5.StepWriter) -> None:
        self._writer, self._checked, self._data = writer, checked, StepData()
        self.index = writer.step_count
        self.attrs: MutableMapping[str, Any] = NotedAttributes(
            checked.attrs, lambda name, value: self._data.attrs.update({name: value})
        )

    def put(
        self,
        name: str,
        data: ArrayLike,
        *,
        shape: Any = None,
        start: Any = None,
        compression: Any = None,
        copy: bool = True,
    ) -> None:
        """As `bp5.StepWriter.put`. `copy=False` lends `data` until `wait` or `close`."""
        values: Any = data
        if not isinstance(data, str):
            values = np.array(data, order="C", subok=True, copy=True if copy else None)
        is_value = np.ndim(values) == 0
        if shape is bp5.LOCAL and is_value and np.asarray(values).dtype.kind in "UOT":
            raise TypeError(f"variable {name!r}: staging cannot store a string for each rank")
        if compression is not None:
            self._writer._check_codec(name, values, compression)
        self._checked.put(name, data, shape=shape, start=start)
        own = self._data
        if is_value:
            (own.local_values if shape is bp5.LOCAL else own.scalars)[name] = values
        elif shape is bp5.LOCAL or shape is bp5.JOINED:
            own.loose_blocks.append(LooseBlock(name, np.asarray(values), shape, compression))
        else:
            extents = values.shape if shape is None else _extents(shape)
            array = own.arrays.setdefault(name, GlobalArray(extents, values.dtype, compression))
            if values.size:
                corner = (0,) * values.ndim if start is None else _extents(start)
                array.blocks.append((corner, np.asarray(values)))

    def __setitem__(self, name: str, data: ArrayLike) -> None:
        self.put(name, data)

    def resize(self, name: str, shape: Any) -> None:
        """As `bp5.StepWriter.resize`."""
        self._checked.resize(name, shape)
        if name in self._data.arrays:
            self._data.arrays[name].shape = _extents(shape)

    @property
    def ended(self) -> bool:
        return self._checked.ended

    def commit(self) -> None:
        """Send the step on its way. Collective among the simulation's ranks."""
        data, self._data = self._data, StepData()
        self._writer._commit(self._checked, data)

    def abort(self, cause: str = "it aborted the step") -> None:
        """Discard the step. Collective among the simulation's ranks."""
        self._data = StepData()
        self._checked.abort(cause)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _kind: object, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        if self.ended:
            return
        if error is None:
            self.commit()
        elif not self._writer.closed:
            self.abort(describe(error))

    def __repr__(self) -> str:
        return f"<bp5.StagedStep {self.index}{' (ended)' if self.ended else ''}>"
