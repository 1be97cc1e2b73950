"""The engine that reads."""

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

import bp5
from bp5._base.collective import Communicator
from bp5.adios2.bindings._engine import Definitions, Engine
from bp5.adios2.bindings._enums import Mode, StepMode, StepStatus
from bp5.adios2.bindings._errors import adios2_errors, unsupported
from bp5.adios2.bindings._stored import Contents, StoredVariable
from bp5.adios2.bindings._types import as_values
from bp5.adios2.bindings._variable import Variable

METADATA_MARK = b"bp5 steps "


class ReadingEngine(Engine):
    def __init__(
        self,
        definitions: Definitions,
        name: str,
        reader: bp5.Reader,
        comm: "Communicator | None",
        *,
        is_random: bool,
        like_bp4: bool,
    ) -> None:
        kind = "SstReader" if reader.format == "SST" else f"{reader.format}Reader"
        super().__init__(definitions, name, kind)
        self._reader, self._comm, self._is_random = reader, comm, is_random
        self._contents = Contents(reader, like_bp4 or reader.format in ("BP3", "BP4"), is_random)
        self._position, self._deferred = -1, list[Callable[[], object]]()
        self._known, self._has_ended = len(reader.steps), False
        """The steps of a dataset that all ranks know of, and whether no more can come."""
        if comm is not None and not is_random and reader.format != "SST":
            self._look_for_steps(0)
        definitions.contents.insert(0, self._contents)

    def BeginStep(self, mode: StepMode | None = None, timeoutSeconds: float = -1.0) -> StepStatus:
        """Collective in a stream, and in a dataset that is still being written."""
        self._require_step(False)
        if self._is_random:
            raise RuntimeError(f"{self._name} is open for random access, which has no BeginStep")
        self.PerformGets()
        timeout = None if timeoutSeconds < 0 else timeoutSeconds
        with adios2_errors():
            is_stream = self._reader.format == "SST"
            step = self._next_of_stream(timeout) if is_stream else self._next_of_dataset(timeout)
        if step is None:
            return StepStatus.EndOfStream if self._has_ended else StepStatus.NotReady
        self._contents.enter(step)
        self._position, self._is_in_step = step.index if is_stream else self._position + 1, True
        return StepStatus.OK

    def _wait(self, known: int, timeout: float | None) -> bp5.Step | None:
        try:
            step = next(islice(self._reader.follow(timeout), known, None), None)
        except TimeoutError:
            return None
        self._has_ended = step is None
        return step

    def _next_of_stream(self, timeout: float | None) -> bp5.Step | None:
        return None if self._has_ended else self._wait(len(self._reader.steps), timeout)

    def _next_of_dataset(self, timeout: float | None) -> bp5.Step | None:
        if self._position + 1 == self._known and not self._has_ended:
            self._look_for_steps(timeout)
        if self._position + 1 == self._known:
            return None
        if self._position + 1 >= len(self._reader.steps):  # Rank 0 has seen it first.
            self._wait(self._position + 1, None)
        return self._reader.steps[self._position + 1]

    def _look_for_steps(self, timeout: float | None) -> None:
        """Rank 0 decides, so that all ranks get the same status. Collective."""
        outcome: Any = None
        if self._comm is None or self._comm.rank == 0:
            try:
                self._wait(self._known, timeout)
                has_ended = self._has_ended or self._reader.refresh() in ("closed", "dead")
                outcome = len(self._reader.steps), has_ended
            except (OSError, bp5.Error) as error:
                outcome = error
        outcome = outcome if self._comm is None else self._comm.bcast(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        self._known, self._has_ended = outcome

    def EndStep(self) -> None:
        self._require_step(True)
        self._is_in_step = False
        self.PerformGets()

    def CurrentStep(self) -> int:
        return max(self._position, 0)

    def Steps(self) -> int:
        return self._position + 1 if self._reader.format == "SST" else self._known

    def Get(self, variable: Variable, array: Any = None, launch: Mode = Mode.Deferred) -> Any:
        """A string is returned, and numbers go into `array`."""
        self._require_open()
        title = f"variable {variable._name!r}"
        if not isinstance(variable, StoredVariable) or variable._contents is not self._contents:
            raise ValueError(f"{title} does not come from {self._name}")
        shape, read = variable._planned_read()
        wants_text = array is None or isinstance(array, Mode)
        if wants_text != (variable._type == "string"):
            need = "needs an array to fill" if wants_text else "takes no array"
            raise ValueError(f"{title} has the type {variable._type}, so Get {need}")
        if wants_text:
            read(texts := np.empty(shape, object))
            return texts.flat[0]
        fill = _filling(variable, array, shape, read)
        if launch is Mode.Deferred and not variable.SingleValue():
            self._deferred.append(fill)
        else:
            with adios2_errors():
                fill()
        return None

    def PerformGets(self) -> None:
        self._require_open()
        if self._deferred:
            deferred, self._deferred = self._deferred, []
            with adios2_errors():
                for fill in deferred:
                    fill()

    def BlocksInfo(self, name: str, step: int) -> list[dict[str, str]]:
        self._require_open()
        variable = self._contents.variable(name)
        return [] if variable is None else variable._blocks_information(step)

    def GetMetadata(self) -> bytes:
        """Only the number of steps: bp5 reads metadata when it needs it, not on opening."""
        self._require_open()
        return METADATA_MARK + str(self._known).encode()

    def _close(self) -> None:
        self._definitions.contents.remove(self._contents)
        self._definitions.attributes.update(self._contents.inquired)
        with self._reader:
            self.PerformGets()


def _filling(
    variable: Variable, array: Any, shape: tuple[int, ...], read: Callable[[Any], object]
) -> Callable[[], object]:
    """A function that reads into the first cells of `array`, in C order."""
    title, needed = f"variable {variable._name!r}", math.prod(shape)
    if isinstance(array, int):
        unsupported("addresses in place of arrays: pass the array itself, also on a GPU")
    if not hasattr(array, "reshape"):
        raise TypeError(f"{title} needs an array to fill, not {type(array).__name__}")
    cells = as_values(array)
    if cells.dtype != variable._dtype:
        raise ValueError(f"{title} has the type {variable._type}, but the array {cells.dtype}")
    if (size := math.prod(cells.shape)) < needed:
        raise ValueError(f"{title}: the selection has {needed} values, but the array {size}")
    if (1, *cells.shape) == shape:
        return partial(read, array[None])
    if cells.flags.c_contiguous:
        return partial(read, array.reshape(-1)[:needed].reshape(shape))
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{title}: a strided array on a GPU needs the selection's shape")

    def through_a_copy() -> None:
        read(values := np.empty(shape, array.dtype))
        array.flat[:needed] = values

    return through_a_copy
