"""How the hot loops are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from ..folders import cache_folder

_IN_ORDER = {"contract", "nsz", "nnan"}


def _compiler(**options: Any) -> Callable[[Callable], Callable]:
    # Kernels are serial and release the GIL, and threads spread them over the cores: numba's own
    # parallel loops abort the process if two threads enter one without OpenMP.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return lambda function: _kept_on_disk(numba.njit(**options)(function))


def _kept_on_disk(compiled: Any) -> Callable:
    """Cache beside the source or, in a read-only install, in our own folder, or else nowhere."""
    config: Any = numba.config
    theirs = config.CACHE_DIR
    for folder in theirs, str(cache_folder() / "kernels"):
        config.CACHE_DIR = folder
        try:
            compiled.enable_caching()
            break
        except RuntimeError:
            continue
        finally:
            config.CACHE_DIR = theirs
    return compiled


def awaits_compiling(compiled: Any) -> bool:
    """Tell whether a kernel can be kept on disk, and has not been since its source was written."""
    if (folder := compiled.stats.cache_path) is None:
        return False
    source = Path(compiled.py_func.__code__.co_filename)
    indices = Path(folder).glob(f"{source.stem}.{compiled.__name__}-*.nbi")
    return all(index.stat().st_mtime < source.stat().st_mtime for index in indices)


kernel = _compiler(fastmath=_IN_ORDER)
"""For loops that round in the order written, and so the same wherever they are called from."""
row_kernel = _compiler(fastmath=_IN_ORDER, _nrt=False)
"""The same for loops that allocate nothing. They take views without counting references."""
summing_kernel = _compiler(fastmath={*_IN_ORDER, "reassoc"})
"""For loops whose sums may be regrouped. Such a kernel calls only `inlined` helpers: a compiled one
would exist twice, regrouped in two ways, and the first run would call another than later runs."""
inlined = _compiler(inline="always")
