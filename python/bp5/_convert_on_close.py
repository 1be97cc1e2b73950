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
from bp5._base.errors import NotADatasetError, warn
from bp5._base.location import is_zarr
from bp5._options.options import WriteSettings, converted_path
from bp5._tasks.operation import Operation
from bp5._write.atomic import AtomicWriter
from bp5._write.writer import Writer


def _keep_profile(dataset: Path, target: Path) -> None:
    if (profile := dataset / "profiling.json").exists():
        profile.replace(f"{target}.{profile.name}")


def _warn_of(findings: list[bp5.Finding], target: Path) -> None:
    for finding in findings:
        warn(f"{target}: {finding}")


class ConvertingWriter(Writer):
    """Its `path` is the BP5 dataset, which stays if the conversion fails or never comes."""

    def __init__(self, path: Path, mode: str, team: Team, settings: WriteSettings) -> None:
        if mode == "a":
            engine = settings.engine
            raise ValueError(f"the engine {engine} cannot append: write a new file for each run")
        self._target = target = converted_path(path, settings.engine)

        def require_free() -> None:
            if mode == "x" and os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))

        team.from_root("looking for the target", require_free)
        super().__init__(target.with_name(f"{target.name}.bp"), mode, team, settings)

    def _close(self, wait: bool, then: Callable[[], object] | None) -> Operation[None] | None:
        operation, comm = super()._close(True, None), self._team
        report = bp5.convert(self.path, self._target, format=self.engine, force=True, comm=comm)

        def clear_away() -> None:
            _keep_profile(self.path, self._target)
            shutil.rmtree(self.path)

        self._team.from_root("removing the BP5 dataset", clear_away)
        _warn_of(report.findings, self._target)
        if then is not None:
            then()
        return operation


class AtomicConvertingWriter(AtomicWriter):
    """Its `path` is the target. The draft is a folder, for the BP5 dataset and what is made."""

    _may_publish_in_background = False  # Converting is collective.

    def __init__(self, path: Path, mode: str, team: Team, settings: WriteSettings) -> None:
        super().__init__(converted_path(path, settings.engine), mode, team, settings)
        self._findings: list[bp5.Finding] = []

    def _require_replaceable(self, target: Path) -> None:
        if target.is_dir() and not is_zarr(target) and any(target.iterdir()):
            raise NotADatasetError(f"{target} is no Zarr store, and would be overwritten")

    def _dataset_in(self, draft: Path) -> Path:
        return draft / "steps.bp"

    def _close(self, wait: bool, then: Callable[[], object] | None) -> Operation[None] | None:
        operation = super()._close(True, then)
        _warn_of(self._findings, self.path)
        return operation

    def _publish(self) -> None:
        assert self.draft is not None
        dataset, converted = self.draft, self.draft.with_name("converted")
        report = bp5.convert(dataset, converted, format=self.engine, comm=self._team)
        self._findings = report.findings

        def put_in_place() -> None:
            _keep_profile(dataset, self.path)
            self._put_in_place(converted)

        self._team.from_root("publishing a dataset", put_in_place)
