"""See cupy.py."""

import cupy
import numpy as np


def empty_pinned(size, dtype):
    cupy.cuda.Stream.null.synchronize()  # Like the allocation, this needs a context.
    return np.empty(size, dtype)
