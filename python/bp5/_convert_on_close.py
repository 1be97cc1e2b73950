"""The engines that write BP5 first and convert it on closing.

Only here does the public interface call what is built on it, so this loads only for those engines.
"""

import errno
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import bp5
from bp5._base.collective import Team
from bp5._base.errors import warn
from bp5._options.options import CONVERTING_ENGINES, WriteSettings
from bp5._tasks.operation import Operation
from bp5._write.writer import Writer


class ConvertingWriter(Writer):
    """Its `path` is the BP5 dataset, which stays if the conversion fails or never comes."""

    def __init__(self, path: Path, mode: str, team: Team, settings: WriteSettings) -> None:
        if mode == "a":
            engine = settings.engine
            raise ValueError(f"the engine {engine} cannot append: write a new file for each run")
        suffix = CONVERTING_ENGINES[settings.engine]
        self._target = target = path.with_suffix(suffix) if path.suffix in (".bp", ".bp5") else path

        def require_free() -> None:
            if mode == "x" and os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))

        team.from_root("looking for the target", require_free)
        super().__init__(target.with_name(f"{target.name}.bp"), mode, team, settings)

    def _close(self, wait: bool, then: Callable[[], object] | None) -> Operation[None] | None:
        operation, comm = super()._close(True, None), self._team
        report = bp5.convert(self.path, self._target, format=self.engine, force=True, comm=comm)

        def clear_away() -> None:
            if (profile := self.path / "profiling.json").exists():
                profile.replace(f"{self._target}.{profile.name}")
            shutil.rmtree(self.path)

        self._team.from_root("removing the BP5 dataset", clear_away)
        for finding in report.findings:
            warn(f"{self._target}: {finding}")
        if then is not None:
            then()
        return operation
