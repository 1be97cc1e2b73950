"""Chooses between a GPU and the simulator."""

import os

from bp5.device._backend import Device


def backend() -> type[Device]:
    if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
        from bp5.device._simulator import SimulatedDevice

        return SimulatedDevice
    try:
        from bp5.device._cupy import CupyDevice
    except ImportError as error:
        if error.name != "cupy":  # A second CuPy would be installed over the one that is there.
            raise ImportError(f"device arrays need CuPy, which fails to load: {error}") from error
        raise ImportError(
            "device arrays need CuPy: in a clone of bp5, run pip install '.[gpu-cu12]' or"
            " '.[gpu-cu13]', for the version of CUDA that nvidia-smi shows"
        ) from error
    return CupyDevice
