"""One step on a simulation rank."""

import copy
from collections.abc import MutableMapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import bp5
from bp5._base.dimensions import names_attribute
from bp5._base.values import as_extents
from bp5._base.writing import AttributeWriter, Transaction
from bp5.staging._sender import Sender
from bp5.staging._step_data import GlobalArray, LooseBlock, StepData


class StagedStep(Transaction):
    """Like `bp5.StepWriter`. Nothing leaves the rank until all simulation ranks commit."""

    def __init__(self, sender: Sender) -> None:
        self._sender, self._checked = sender, sender.checker.step()
        self.index = sender.step_count
        self.attrs: MutableMapping[str, Any] = AttributeWriter(self._store_attribute)
        sender.data, sender.last_step = StepData(), self._checked

    def _store_attribute(self, name: str, value: Any) -> None:
        self._sender.fix_earlier_type(name)
        self._checked.attrs[name] = value
        self._sender.data.attrs[name] = copy.deepcopy(value)

    def _is_writer_closed(self) -> bool:
        return self._sender.closed

    def put(
        self,
        name: str,
        data: ArrayLike,
        *,
        shape: Any = None,
        start: Any = None,
        compression: Any = None,
        copy: bool = True,
        dims: Any = None,
    ) -> None:
        """As `bp5.StepWriter.put`. `copy=False` lends `data` until `wait` or `close`."""
        values: Any = data
        if not isinstance(data, str):
            values = np.array(data, order="C", subok=True, copy=True if copy else None)
        is_value = np.ndim(values) == 0
        if shape is bp5.LOCAL and is_value and np.asarray(values).dtype.kind in "UOT":
            raise TypeError(f"variable {name!r}: staging cannot store a string for each rank")
        if compression is not None:
            self._sender.check_codec(name, values, compression)
        names = {} if dims is None else names_attribute(name, dims, data, shape)
        self._checked.put(name, data, shape=shape, start=start)
        self.attrs.update(names)
        own = self._sender.data
        if is_value:
            (own.local_values if shape is bp5.LOCAL else own.scalars)[name] = values
        elif shape is bp5.LOCAL or shape is bp5.JOINED:
            own.loose_blocks.append(LooseBlock(name, np.asarray(values), shape, compression))
        else:
            extents = values.shape if shape is None else tuple(as_extents(shape, "shape", name))
            array = own.arrays.setdefault(name, GlobalArray(extents, values.dtype, compression))
            if values.size:
                corner = (
                    (0,) * values.ndim if start is None else tuple(as_extents(start, "start", name))
                )
                array.blocks.append((corner, np.asarray(values)))

    def __setitem__(self, name: str, data: ArrayLike) -> None:
        self.put(name, data)

    def resize(self, name: str, shape: Any) -> None:
        """As `bp5.StepWriter.resize`."""
        self._checked.resize(name, shape)
        if name in self._sender.data.arrays:
            self._sender.data.arrays[name].shape = tuple(as_extents(shape, "shape", name))

    @property
    def ended(self) -> bool:
        return self._checked.ended

    def commit(self) -> None:
        """Send the step on its way. Collective among the simulation's ranks."""
        self._sender.commit(self._checked)

    def abort(self, cause: str = "it aborted the step") -> None:
        """Discard the step. Collective among the simulation's ranks."""
        if not self.ended:
            self._sender.data = StepData()
        self._checked.abort(cause)
