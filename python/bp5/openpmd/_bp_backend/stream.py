"""A series in a stream, whose iterations pass once."""

from collections.abc import Iterator
from typing import Any, NoReturn

import bp5
from bp5.openpmd._bp_backend.iteration_index import LEDGER
from bp5.openpmd._bp_backend.sinks import SingleSink
from bp5.openpmd._bp_backend.sources import SingleSource
from bp5.openpmd._model.context import StoredIteration


class StreamSink(SingleSink):
    def stored(self, index: int) -> NoReturn:
        raise bp5.UnsupportedError(f"iteration {index} has been sent, and cannot be added to")

    def replaced(self, index: int) -> None:
        return None

    def close(self, root: dict[str, Any] | None, error: BaseException | None) -> None:
        """Without `root`, the script has failed, and readers are to raise."""
        if root is None:
            self.writer.__exit__(None, error, None)
        super().close(root, error)


class StreamSource(SingleSource):
    """It has only the iterations of the step that the reader holds. Making one waits for that."""

    def __init__(self, reader: bp5.Reader, timeout: float | None) -> None:
        next(reader.follow(timeout), None)
        super().__init__(reader)

    def _scan(self) -> list[int]:
        self.steps_of, self.first_steps = {}, {}
        for step in self.reader.steps:
            self._take_in(step)
            self._scanned += 1
        self._take_root(self.reader.closing_attrs)
        return list(self.steps_of)

    def _step_at(self, number: int) -> bp5.Step:
        if (held := next(iter(self.reader.steps), None)) is None or held.index != number:
            raise ValueError(f"step {number} of {self.reader.path} has been released")
        return held

    def _attrs_of(self, step: bp5.Step) -> dict[str, Any]:
        """All so far, since the step that the ledger names has passed."""
        return {name: value for name, value in step.attrs.items() if name != LEDGER}

    def stored(self, index: int) -> StoredIteration:
        if index not in self.steps_of:
            raise ValueError(f"iteration {index} of {self.reader.path} has been released")
        return super().stored(index)

    def follow(self, wait: bool, timeout: float | None) -> Iterator[int]:
        held = [step.index for step in self.reader.steps]
        for step in self.reader.follow(timeout):
            yield from list(self.steps_of) if step.index in held else self._scan()
        self._scan()
