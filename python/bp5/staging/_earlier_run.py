"""What simulation ranks know of the dataset that the staging ranks append to."""

import contextlib
from pathlib import Path
from typing import Any

import bp5
from bp5._base.forks import cached_property


class EarlierRun:
    """Make it before any step is sent: the first one cuts the closing attributes away."""

    def __init__(self, path: Path, step_count: int) -> None:
        self._path, self._step_count = path, step_count
        self._closing_attrs: dict[str, Any] = {}
        with contextlib.suppress(FileNotFoundError, bp5.Error), self._open() as reader:
            self._closing_attrs = reader.closing_attrs

    def _open(self) -> bp5.Reader:
        return bp5.open(self._path, config=False)

    @cached_property
    def attrs(self) -> dict[str, Any]:
        """The staging ranks check types too, so this may lack what it cannot read."""
        attrs: dict[str, Any] = {}
        with contextlib.suppress(FileNotFoundError, bp5.Error), self._open() as reader:
            for step in reader.steps[: self._step_count]:
                with contextlib.suppress(bp5.Error):
                    attrs |= step.attrs_set()
        return attrs | self._closing_attrs
