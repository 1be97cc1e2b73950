"""``adios2.engine``."""

from typing import Any, Self

from bp5.adios2 import bindings
from bp5.adios2._wrapper import Wrapper
from bp5.adios2.bindings import Mode
from bp5.adios2.variable import Variable


class Engine(Wrapper[bindings.Engine]):
    """An open dataset or stream. Leaving its ``with`` block closes it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.impl:
            self.close()

    def close(self, transport_index: int = -1) -> None:
        self.impl.Close(transport_index)

    def steps(self) -> int:
        return self.impl.Steps()

    def current_step(self) -> int:
        return self.impl.CurrentStep()

    def begin_step(self, *args: Any, **kwargs: Any) -> bindings.StepStatus:
        return self.impl.BeginStep(*args, **kwargs)

    def end_step(self) -> None:
        self.impl.EndStep()

    def between_step_pairs(self) -> bool:
        return self.impl.BetweenStepPairs()

    def put(self, variable: Variable, content: Any, mode: Mode = Mode.Deferred) -> None:
        self.impl.Put(variable.impl, content, mode)

    def perform_puts(self) -> None:
        self.impl.PerformPuts()

    def perform_data_write(self) -> None:
        self.impl.PerformDataWrite()

    def flush(self, transport_index: int = -1) -> None:
        self.impl.Flush(transport_index)

    def get(self, variable: Variable, content: Any = None, mode: Mode = Mode.Sync) -> Any:
        return self.impl.Get(variable.impl, content, mode)

    def perform_gets(self) -> None:
        self.impl.PerformGets()

    def get_metadata(self) -> bytes:
        return self.impl.GetMetadata()

    def lock_reader_selections(self) -> None:
        self.impl.LockReaderSelections()

    def lock_writer_definitions(self) -> None:
        self.impl.LockWriterDefinitions()

    def blocks_info(self, name: str, step: int) -> list[dict[str, str]]:
        return self.impl.BlocksInfo(name, step)

    def all_blocks_info(self, name: str) -> list[list[dict[str, str]]]:
        return [self.blocks_info(name, step) for step in range(self.steps())]
