"""The engine that writes."""

import copy
import math
from typing import Any

import numpy as np

import bp5
from bp5._base.errors import warn
from bp5.adios2.bindings._attribute import Attribute
from bp5.adios2.bindings._engine import Definitions, Engine
from bp5.adios2.bindings._enums import Mode, StepMode, StepStatus
from bp5.adios2.bindings._errors import adios2_errors, unsupported
from bp5.adios2.bindings._stored import StoredVariable
from bp5.adios2.bindings._types import DTYPES, as_values
from bp5.adios2.bindings._variable import Variable

# ADIOS2's BP5 copies smaller arrays at once, and programs have come to depend on that.
_LEAST_DEFERRED_BYTES = 4 * 2**20


class WritingEngine(Engine):
    def __init__(
        self, definitions: Definitions, name: str, kind: str, writer: bp5.Writer, like_bp4: bool
    ) -> None:
        super().__init__(definitions, name, kind)
        self._writer, self._like_bp4 = writer, like_bp4
        self._step: bp5.StepWriter | None = None
        """A put outside a step begins one too."""
        self._shapes: dict[str, Any] = {}
        """Of the arrays that were put in this step."""
        self._deferred: dict[str, list[tuple[Any, ...]]] = {}
        self._stored_attributes: dict[str, Attribute] = {}

    def _open_step(self) -> bp5.StepWriter:
        self._require_open()
        if self._step is None:
            self._step, self._shapes = self._writer.step(), {}
        return self._step

    def BetweenStepPairs(self) -> bool:
        return self._step is not None

    def BeginStep(self, mode: StepMode | None = None, timeoutSeconds: float = -1.0) -> StepStatus:
        self._require_step(False)
        self._open_step()
        self._is_in_step = True
        return StepStatus.OK

    def EndStep(self) -> None:
        """Collective."""
        self._is_in_step = self._step is not None
        self._require_step(True)
        try:
            with adios2_errors(), self._open_step():
                self.PerformPuts()
                self._grow_shapes()
                self._store_attributes()
        finally:
            self._step, self._is_in_step = None, False

    def CurrentStep(self) -> int:
        return self._writer.step_count

    def Steps(self) -> int:
        return self._writer.step_count

    def Put(self, variable: Variable, array: Any, launch: Mode = Mode.Deferred) -> None:
        # Programs make thousands of small puts per step, mostly just like the last one.
        name, dtype, count, shape, start = variable._last_put
        step = self._step
        is_alike = type(array) is np.ndarray and array.dtype is dtype and array.shape == count
        if not is_alike or step is None or self._deferred or self._like_bp4:
            self._put_anew(variable, array, launch)
        elif shape is None:
            step[name] = array
        else:
            self._shapes[name] = shape
            step.put(name, array, shape=shape, start=start)

    def _put_anew(self, variable: Variable, array: Any, launch: Mode) -> None:
        if type(variable) is StoredVariable:
            variable = variable._as_defined()
        name, (shape, start), given = variable._name, variable._placement(), array
        is_array = type(array) is np.ndarray
        if not (is_array and array.shape == variable._count and array.dtype == variable._dtype):
            array = _block_of(variable, array)
        may_wait = (
            launch is Mode.Deferred
            and is_array
            and (self._like_bp4 or given.nbytes >= _LEAST_DEFERRED_BYTES)
            and variable._count
        )
        if may_wait or name in self._deferred:  # Blocks keep the order of their puts.
            self._open_step()
            put = name, array if may_wait else copy.copy(array), shape, start, variable._codec
            self._deferred.setdefault(name, []).append(put)
        else:
            self._put(name, array, shape, start, variable._codec)
            if (
                array is given
                and is_array
                and given.nbytes < _LEAST_DEFERRED_BYTES
                and not variable._codec
            ):
                variable._last_put = name, given.dtype, given.shape, shape, start

    def _put(self, name: str, values: Any, shape: Any, start: Any, codec: Any) -> None:
        step = self._open_step() if self._step is None else self._step
        if self._shapes.setdefault(name, shape) != shape:
            step.resize(name, shape)
            self._shapes[name] = shape
        step.put(name, values, shape=shape, start=start, compression=codec)

    def _grow_shapes(self) -> None:
        """A shape may still grow after the last put of the step."""
        for name, shape in self._shapes.items():
            variable = self._definitions.variables.get(name)
            if variable and type(shape) is tuple and shape != variable._shape:
                self._open_step().resize(name, tuple(map(max, shape, variable._shape)))

    def PerformPuts(self) -> None:
        self._require_open()
        deferred, self._deferred = self._deferred, {}
        for puts in deferred.values():
            for put in puts:
                self._put(*put)

    def PerformGets(self) -> None:
        self._refuse("PerformGets")

    def _store_attributes(self) -> None:
        defined = self._definitions.attributes
        for contents in self._definitions.contents:  # What the same IO reads is defined in it too.
            defined = {name: contents.attribute(name) for name in contents.listed_attrs()} | defined
        if defined != self._stored_attributes:
            for name, attribute in defined.items():
                if self._stored_attributes.get(name) is not attribute:
                    self._writer.attrs[name] = attribute._values
            self._stored_attributes = dict(defined)

    def _close(self) -> None:
        with self._writer as writer:
            is_empty_file = writer.step_count == 0 and writer.engine != "sst"
            if writer.on_any_rank(self._step is not None) or is_empty_file:
                self._open_step()
                self.EndStep()
            self._store_attributes()


def _block_of(variable: Variable, given: Any) -> Any:
    """The values in the shape of the variable's count, taken in C order."""
    title, count = f"variable {variable._name!r}", variable._count
    if variable._type == "string":
        if not isinstance(given, str):
            raise ValueError(f"{title} holds a string, not {type(given).__name__}")
        return given
    if isinstance(given, int) and math.prod(count) > 1:
        unsupported("addresses in place of arrays: pass the array itself, also from a GPU")
    values, dtype = as_values(given), DTYPES[variable._type]
    if isinstance(given, list | tuple | int | float | complex):  # These have no type of their own.
        is_whole = values.dtype.kind in "iu" or not values.size
        if is_whole or np.can_cast(values.dtype, dtype, "same_kind"):
            values = np.array(given, dtype)
    if values.dtype.newbyteorder("=") != variable._dtype:
        raise ValueError(f"{title} has the type {variable._type}, but the data {values.dtype}")
    size, needed = math.prod(values.shape), math.prod(count)
    if size < needed:
        raise ValueError(f"{title}: the count {list(count)} needs {needed} values, not {size}")
    if size > needed > 0:
        warn(f"{title}: the count {list(count)} takes only {needed} of the {size} values")
    flat = values if isinstance(values, np.ndarray) else given
    return flat if values.shape == count else flat.reshape(-1)[:needed].reshape(count)
