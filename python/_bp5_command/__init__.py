"""Starts the ``bp5`` command. It lies outside the package, since it must run before NumPy loads."""

import gc
import os


def main() -> None:
    # No command uses BLAS, which would start a thread for each core of a login node.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # Imports leave next to no garbage.
    from bp5 import cli

    gc.freeze()
    gc.enable()
    try:
        cli.main()
    finally:
        gc.freeze()  # The collection at exit would take a tenth of a short command's time.
