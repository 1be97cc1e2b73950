"""Numba's managed and mapped arrays, which are NumPy arrays too."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def allocation_of(array: NDArray[Any]) -> Any:
    """The array of Numba's that `array` is, or is a view of. None if there is none.

    The class does not tell: NumPy gives it to results as well, such as ``array * 2``, which lie in
    ordinary memory.
    """
    owner: Any = array
    while isinstance(owner, np.ndarray):
        if hasattr(owner, "gpu_data"):
            return owner
        owner = owner.base
    return None
