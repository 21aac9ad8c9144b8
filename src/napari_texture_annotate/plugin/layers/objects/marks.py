"""Telling apart the objects that were marked in one go."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ....objects.lessons import PlaneTag
from ....project.project import Project


def teach_marks(
    project: Project, tag: PlaneTag, areas: NDArray, origin: tuple[int, int], step: int
) -> None:
    """Teach each object in a 2D array of perceptual areas, which lies at `origin`."""
    definition = project.object_classes[tag.kind]
    if len(definition.areas) == 1:
        project.add_objects(
            tag.image, tag.kind, areas > 0, plane=tag.plane, origin=origin, step=step
        )
        return
    required = (area for area in definition.areas if definition.part_of(area).required)
    objects = separate_marks(areas, definition.numbers(required))
    for number, (rows, columns) in enumerate(ndimage.find_objects(objects), 1):
        own = areas[rows, columns] * (objects[rows, columns] == number)
        masks = {area: own == definition.number(area) for area in definition.areas}
        corner = origin[0] + rows.start * step, origin[1] + columns.start * step
        project.add_object(tag.image, tag.kind, masks, plane=tag.plane, origin=corner, step=step)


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
