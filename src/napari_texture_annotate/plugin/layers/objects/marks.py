"""Telling apart the objects that were marked in one go."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


def separate_marks(areas: NDArray, required: Sequence[int]) -> NDArray:
    """Number the objects in a 2D array of perceptual areas, from 1.

    Each connected mark that has all `required` areas is an object. Any other mark belongs to the
    nearest of those; and if there is none, the marks are the scattered parts of one object.
    """
    marks, count = ndimage.label(areas > 0, np.ones((3, 3)))
    has = [np.bincount(marks[areas == area], minlength=count + 1) > 0 for area in required]
    whole = np.all(has, axis=0)
    if not whole.any():
        return np.minimum(marks, 1)
    numbers = (np.cumsum(whole) * whole)[marks]
    if whole[1:].all():
        return numbers
    nearest = ndimage.distance_transform_edt(numbers == 0, None, False, return_indices=True)
    return numbers[*nearest] * (marks > 0)
