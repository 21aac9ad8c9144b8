"""How the hot loops are compiled."""

import functools
from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# Kernels are serial and release the GIL, and threads spread them over the cores: numba's own
# parallel loops abort the process if two threads enter one without OpenMP.
_compile = functools.partial(numba.njit, nogil=True, cache=True, error_model="numpy")

kernel: Callable[[Callable], Callable] = _compile(fastmath={"reassoc", "contract", "nsz", "nnan"})
inlined: Callable[[Callable], Callable] = _compile(inline="always")
