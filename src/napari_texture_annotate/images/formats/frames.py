"""What the readers of files that are stored frame by frame have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..header import Header, Index, tidy_axes

AXES = "TZCYXS"


def frame_header(sizes: Sequence[Mapping[str, int]], dtype: DTypeLike, **metadata: Any) -> Header:
    """Describe pixels along `AXES`, from the lengths of those that each level has."""
    shapes = tuple(tuple(int(level.get(axis, 1)) for axis in AXES) for level in sizes)
    rgb = shapes[0][-1] - metadata.get("alpha", False) == 3
    return Header(shapes, tidy_axes(AXES, shapes[0]), np.dtype(dtype).str, rgb=rgb, **metadata)


def from_frames(index: Index, window: Callable[[int, int, int], NDArray]) -> NDArray:
    """Assemble a box along `AXES`. `window(t, z, c)` gives its (Y, X) or (Y, X, S) in one frame."""
    places = [range(part.start, part.stop) for part in index[:3]]
    windows = [np.atleast_3d(window(*place))[..., index[-1]] for place in product(*places)]
    return np.stack(windows).reshape(*map(len, places), *windows[0].shape)
