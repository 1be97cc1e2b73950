"""The engines that write BP5 first and convert it on closing.

Only here does the public interface call what is built on it, so this loads only for those engines.
"""

import errno
import os
import warnings
from pathlib import Path

import bp5
from bp5._base.collective import Team
from bp5._options.options import CONVERTING_ENGINES


class ConvertOnClose:
    """Making one and `finish` are collective."""

    def __init__(self, path: Path, mode: str, engine: str, team: Team) -> None:
        if mode == "a":
            raise ValueError(f"the engine {engine} cannot append: write a new file for each run")
        self._engine, self._team = engine, team
        suffix = CONVERTING_ENGINES[engine]
        self.target = path.with_suffix(suffix) if path.suffix in (".bp", ".bp5") else path
        self.interim = self.target.with_name(f"{self.target.name}.bp")
        """The BP5 dataset. It stays if the conversion fails or never comes."""

        def require_free() -> None:
            if mode == "x" and os.path.lexists(self.target):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(self.target))

        team.from_root("looking for the target", require_free)

    def finish(self) -> None:
        import shutil

        comm = self._team.comm
        report = bp5.convert(self.interim, self.target, format=self._engine, force=True, comm=comm)

        def clear_away() -> None:
            if (profile := self.interim / "profiling.json").exists():
                profile.replace(f"{self.target}.{profile.name}")
            shutil.rmtree(self.interim)

        self._team.from_root("removing the BP5 dataset", clear_away)
        for finding in report.findings:
            warnings.warn(f"{self.target}: {finding}", RuntimeWarning, stacklevel=3)
