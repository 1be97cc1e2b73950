"""Runs a program with ``adios2`` and ``openpmd_api`` redirected to bp5."""

import runpy
import sys
from pathlib import Path

from bp5.compat import install

USAGE = "usage: python -m bp5.compat (SCRIPT | -m MODULE) [ARGUMENTS...]"


def main(words: list[str]) -> None:
    if words[:1] in (["-h"], ["--help"]):
        print(USAGE, __doc__, sep="\n\n")
        return
    is_module = words[:1] == ["-m"]
    sys.argv[:] = words[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(USAGE)
    install()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    elif (script := Path(sys.argv[0])).exists():
        if not sys.flags.safe_path:
            sys.path[0] = str(script.resolve().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        sys.exit(f"bp5.compat: there is no script {script}")


if __name__ == "__main__":
    main(sys.argv[1:])
