"""``adios2.stream``."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from bp5._base.collective import Communicator
from bp5._base.errors import warn
from bp5.adios2 import bindings
from bp5.adios2.adios import Adios
from bp5.adios2.attribute import Attribute
from bp5.adios2.bindings import Mode, ShapeID, StepStatus
from bp5.adios2.bindings._types import DTYPES, as_values
from bp5.adios2.engine import Engine
from bp5.adios2.io import IO
from bp5.adios2.operator import Operator
from bp5.adios2.variable import Variable

_MODES = {"r": Mode.Read, "rra": Mode.ReadRandomAccess, "w": Mode.Write, "a": Mode.Append}
_Dims: TypeAlias = Sequence[int]


def string_to_mode(mode: str) -> tuple[Mode, bool]:
    """Also whether it is one for reading."""
    if mode not in _MODES:
        raise ValueError(f"the mode must be 'r', 'rra', 'w' or 'a', not {mode!r}")
    return _MODES[mode], mode.startswith("r")


def type_adios_to_numpy(name: str) -> Any:
    return DTYPES[name].type


class Stream:
    """``Stream(path, mode, comm=None)``, or with an `IO` before those. Iterating goes by steps."""

    DEFAULT_TIMEOUT_SEC = -1.0

    def __init__(self, *arguments: Any, **named: Any) -> None:
        has_io = "io" in named or any(isinstance(first, IO) for first in arguments[:1])
        words: tuple[Any, ...] = arguments if has_io else (None, *arguments)
        self._open(*words, **named)

    def _open(
        self, io: IO | None, path: Any, mode: str | bytes, comm: "Communicator | None" = None
    ) -> None:
        self._io = Adios(comm=comm).declare_io("stream") if io is None else io
        self._adios = self._io.adios()
        self._mode = Mode.ReadRandomAccess if isinstance(mode, bytes) else string_to_mode(mode)[0]
        opening = mode if isinstance(mode, bytes) else self._mode
        self._engine = Engine(self._io.impl.Open(path, opening, comm))
        self._status, self._timeout = StepStatus.EndOfStream, self.DEFAULT_TIMEOUT_SEC
        self._index, self._steps_left = -1, math.inf

    @property
    def mode(self) -> Mode:
        return self._mode

    @property
    def adios(self) -> Adios:
        return self._adios  # type: ignore[no-any-return]

    @property
    def io(self) -> IO:
        return self._io

    @property
    def engine(self) -> Engine:
        return self._engine

    def __repr__(self) -> str:
        return f"<bp5.adios2.{type(self).__name__} {self._engine.impl.Name()!r} in {self._mode}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It commits a step that is open. Collective."""
        if self._engine.impl:
            self._engine.close()

    def steps(self, num_steps: int = 0, *, timeout: float = DEFAULT_TIMEOUT_SEC) -> Self:
        """Iterate over that many steps, or with 0 over all."""
        self._index, self._steps_left, self._timeout = -1, num_steps or math.inf, timeout
        return self

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Self:
        if self._engine.between_step_pairs():
            self.end_step()
        if self._steps_left:
            self._index += 1  # As in ADIOS2, also if no step comes.
            self._status = self.begin_step(timeout=self._timeout)
        else:
            self._status = StepStatus.EndOfStream
        if self._status is not StepStatus.OK:
            self._steps_left = math.inf
            raise StopIteration
        self._steps_left -= 1
        return self

    def begin_step(self, *, timeout: float = DEFAULT_TIMEOUT_SEC) -> StepStatus:
        """Inside a step it changes nothing, and gives `StepStatus.OtherError`."""
        if self._engine.impl._is_in_step:
            return StepStatus.OtherError
        self._status = self._engine.begin_step(None, timeout)
        return self._status

    def end_step(self) -> None:
        self._engine.end_step()

    def step_status(self) -> StepStatus:
        return self._status

    def current_step(self) -> int:
        return self._engine.current_step()

    def loop_index(self) -> int:
        return self._index

    def num_steps(self) -> int:
        return self._engine.steps()

    def get_metadata(self) -> bytes:
        return self._engine.get_metadata()

    def set_parameters(self, **kwargs: str) -> None:
        """They go to the `IO`, and so apply to the engines that it opens later."""
        self._io.set_parameters(kwargs)

    def available_variables(self) -> dict[str, dict[str, str]]:
        return self._io.available_variables()

    def available_attributes(
        self, varname: str = "", separator: str = "/"
    ) -> dict[str, dict[str, str]]:
        return self._io.available_attributes(varname, separator)

    def define_variable(self, name: str) -> Variable:
        return self._io.define_variable(name)

    def inquire_variable(self, name: str) -> Variable | None:
        return self._io.inquire_variable(name)

    def inquire_attribute(
        self, name: str, variable_name: str = "", separator: str = "/"
    ) -> Attribute | None:
        return self._io.inquire_attribute(name, variable_name, separator)

    def all_blocks_info(self, name: str) -> list[list[dict[str, str]]]:
        return self._engine.all_blocks_info(name)

    def write(
        self,
        name: str | Variable,
        content: Any,
        shape: _Dims = (),
        start: _Dims = (),
        count: _Dims = (),
        operations: Sequence[tuple[str | Operator, Mapping[str, str]]] | None = None,
    ) -> None:
        """An array without a shape and a count is the whole of a global one."""
        if isinstance(name, Variable):
            return self._engine.put(name, content, Mode.Sync)
        if not (len(shape) or len(count) or isinstance(content, str)):
            shape = count = as_values(content).shape
            start = [0] * len(shape)
        if not (variable := self._io.impl.InquireVariable(name)):
            variable = self._io.impl.DefineVariable(name, content, shape, start, count)
        elif not variable.SingleValue() and not variable._is_constant:
            if len(shape):
                variable.SetShape(shape)
            if len(count):
                variable.SetSelection((start, count))
        if operations:
            variable.RemoveOperations()
            for kind, given in operations:
                variable.AddOperation(kind if isinstance(kind, str) else kind.impl, given)
        return self._engine.impl.Put(variable, content, Mode.Sync)

    def write_attribute(
        self, name: str, content: Any, variable_name: str = "", separator: str = "/"
    ) -> None:
        """An attribute that exists keeps its value."""
        if (known := self.inquire_attribute(name, variable_name, separator)) is None:
            self._io.define_attribute(name, content, variable_name, separator)
        elif not known.impl._has_value_of(bindings.Attribute(name, content)):
            warn(f"attribute {known.name()!r} keeps its first value, as in ADIOS2")

    def _select(
        self,
        name: str | Variable,
        start: _Dims = (),
        count: _Dims = (),
        block: int | None = None,
        steps: _Dims | None = None,
    ) -> Any:
        variable = name.impl if isinstance(name, Variable) else self._io.impl.InquireVariable(name)
        if steps is not None and len(steps):
            variable.SetStepSelection(steps)
        if block is not None:
            variable.SetBlockSelection(block)
        if len(start) and len(count):
            variable.SetSelection((start, count))
        return variable

    def read(
        self,
        name: str | Variable,
        start: _Dims = (),
        count: _Dims = (),
        block_id: int | None = None,
        step_selection: _Dims | None = None,
        defer_read: bool = False,
    ) -> Any:
        """Steps lie behind each other on axis 0. The variable keeps the selection."""
        variable = self._select(name, start, count, block_id, step_selection)
        if variable.Type() == "string":
            return self._engine.impl.Get(variable)
        steps, shape = variable._steps[1], variable.Count()
        if variable.ShapeID() is not ShapeID.GlobalValue:
            shape[0] *= steps
        elif self._mode is Mode.ReadRandomAccess and variable.Steps() > 1:
            shape = [steps]
        values = (np.zeros if defer_read else np.empty)(shape, variable._dtype)
        self._engine.impl.Get(variable, values, Mode.Deferred if defer_read else Mode.Sync)
        return values

    def read_in_buffer(
        self,
        name: str | Variable,
        buffer: Any,
        start: _Dims = (),
        count: _Dims = (),
        block_id: int | None = None,
        step_selection: _Dims | None = None,
        defer_read: bool = False,
    ) -> None:
        variable = self._select(name, start, count, block_id, step_selection)
        cells, size = as_values(buffer), variable.SelectionSize()
        if cells.dtype != variable._dtype or math.prod(cells.shape) < size:
            raise RuntimeError(
                f"variable {variable.Name()!r} needs a buffer of {size} times {variable.Type()}, "
                f"not one of {cells.dtype} and the shape {cells.shape}"
            )
        self._engine.impl.Get(variable, buffer, Mode.Deferred if defer_read else Mode.Sync)

    def read_complete(self) -> None:
        self._engine.perform_gets()

    def _attribute(self, name: str, variable_name: str, separator: str) -> Attribute:
        if (found := self.inquire_attribute(name, variable_name, separator)) is None:
            raise KeyError(f"there is no attribute {name!r}")
        return found

    def read_attribute(self, name: str, variable_name: str = "", separator: str = "/") -> Any:
        found = self._attribute(name, variable_name, separator)
        return found.data_string() if found.type() == "string" else found.data()

    def read_attribute_string(
        self, name: str, variable_name: str = "", separator: str = "/"
    ) -> str | list[str]:
        return self._attribute(name, variable_name, separator).data_string()

    def minmax(
        self, name: str, step: int | None = None, block_info_list: Sequence[Any] = ()
    ) -> tuple[Any, Any]:
        """From the metadata, unrounded. `block_info_list` only spares ADIOS2 a second look."""
        variable: bindings.Variable = self._select(name)
        if variable.Type() == "string":
            return "", ""
        if (pair := variable._minmax(step)) is None:
            raise ValueError(f"variable {name!r} has no min/max")
        return pair
