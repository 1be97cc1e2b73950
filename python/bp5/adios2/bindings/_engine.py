"""What all engines share. Each refuses the calls of the other direction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from bp5.adios2.bindings._attribute import Attribute
from bp5.adios2.bindings._enums import Mode, StepMode, StepStatus
from bp5.adios2.bindings._errors import adios2_errors
from bp5.adios2.bindings._stored import Contents
from bp5.adios2.bindings._variable import Variable


@dataclass
class Definitions:
    """What an `IO` shares with its engines."""

    name: str
    variables: dict[str, Variable] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    contents: list[Contents] = field(default_factory=list)
    """Of each engine that is open for reading, the latest first."""


class Engine:
    """`IO.Open` makes it. On its own it is ADIOS2's null reader, which has no steps."""

    def __init__(self, definitions: Definitions, name: str, kind: str) -> None:
        self._definitions, self._name, self._type = definitions, name, kind
        self._is_open, self._is_in_step = True, False
        self._after_closing: Callable[[], None] = lambda: None

    def __bool__(self) -> bool:
        return self._is_open

    def _require_open(self) -> None:
        if not self._is_open:
            raise ValueError(f"the engine of {self._name} is closed")

    def _refuse(self, call: str) -> NoReturn:
        self._require_open()
        raise ValueError(f"{self._name} is open as a {self._type}, which has no {call}")

    def _require_step(self, is_wanted: bool) -> None:
        self._require_open()
        if self._is_in_step != is_wanted:
            call, missing = ("EndStep", "BeginStep") if is_wanted else ("BeginStep", "EndStep")
            raise RuntimeError(f"{self._name}: {call} needs {missing} first")

    def Name(self) -> str:
        return self._name

    def Type(self) -> str:
        return self._type

    def BetweenStepPairs(self) -> bool:
        return self._is_in_step

    def BeginStep(self, mode: StepMode | None = None, timeoutSeconds: float = -1.0) -> StepStatus:
        return StepStatus.EndOfStream

    def EndStep(self) -> None:
        self._require_open()

    def CurrentStep(self) -> int:
        return 0

    def Steps(self) -> int:
        return 0

    def Put(self, variable: Variable, array: Any, launch: Mode = Mode.Deferred) -> None:
        self._refuse("Put")

    def PerformPuts(self) -> None:
        self._refuse("PerformPuts")

    def PerformDataWrite(self) -> None:
        self.PerformPuts()

    def Flush(self, transportIndex: int = -1) -> None:
        """Readers see a step only once it has ended, as with ADIOS2's BP5."""
        self.PerformPuts()

    def Get(self, variable: Variable, array: Any = None, launch: Mode = Mode.Deferred) -> Any:
        self._refuse("Get")

    def PerformGets(self) -> None:
        self._require_open()

    def BlocksInfo(self, name: str, step: int) -> list[dict[str, str]]:
        self._refuse("BlocksInfo")

    def GetMetadata(self) -> bytes:
        self._refuse("GetMetadata")

    def LockWriterDefinitions(self) -> None:
        """A promise by the program, which bp5 has no use for."""

    def LockReaderSelections(self) -> None:
        """A promise by the program, which bp5 has no use for."""

    def Close(self, transportIndex: int = -1) -> None:
        """It ends the step that is open. Collective."""
        self._require_open()
        try:
            with adios2_errors():
                self._close()
                self._after_closing()
        finally:
            self._is_open = self._is_in_step = False

    def _close(self) -> None:
        pass
