"""Telling apart the objects that were marked in one go."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ....images import Image
from ....objects.voxels import volumes_of
from ....project.project import Project


def runs(image: Image, planes: Collection[int], *, solid: bool) -> list[list[int]]:
    """Group marked planes: for `solid` objects those that adjoin along Z, and else each alone."""
    if not solid:
        return [[plane] for plane in sorted(planes)]
    levels = (
        (stack, ndimage.label([z in planes for z in stack])[0]) for stack in volumes_of(image)
    )
    return [
        list(stack[run]) for stack, numbers in levels for (run,) in ndimage.find_objects(numbers)
    ]


def teach_marks(
    project: Project,
    image: Image,
    kind: str,
    areas: NDArray,
    planes: Sequence[int],
    origin: tuple[int, int],
    step: int,
) -> None:
    """Teach each object in (planes, rows, columns) of perceptual areas, which lie at `origin`."""
    definition = project.object_classes[kind]
    if len(definition.areas) == 1:
        values, where = _placed(image, areas, planes, origin)
        project.add_objects(image.name, kind, values > 0, step=step, **where)
        return
    required = (area for area in definition.areas if definition.part_of(area).required)
    objects = separate_marks(areas, definition.numbers(required))
    for number, box in enumerate(ndimage.find_objects(objects), 1):
        corner = origin[0] + box[1].start * step, origin[1] + box[2].start * step
        own, where = _placed(image, areas[box] * (objects[box] == number), planes[box[0]], corner)
        masks = {area: own == definition.number(area) for area in definition.areas}
        project.add_object(image.name, kind, masks, step=step, **where)


def separate_marks(areas: NDArray, required: Sequence[int]) -> NDArray:
    """Number the objects in an array of perceptual areas, from 1.

    Each connected mark that has all `required` areas is an object. Any other mark belongs to the
    nearest of those; and if there is none, the marks are the scattered parts of one object.
    """
    marks, count = ndimage.label(areas > 0, np.ones((3,) * areas.ndim))
    has = [np.bincount(marks[areas == area], minlength=count + 1) > 0 for area in required]
    whole = np.all(has, axis=0)
    if not whole.any():
        return np.minimum(marks, 1)
    numbers = (np.cumsum(whole) * whole)[marks]
    if whole[1:].all():
        return numbers
    nearest = ndimage.distance_transform_edt(numbers == 0, None, False, return_indices=True)
    return numbers[*nearest] * (marks > 0)


def _placed(
    image: Image, values: NDArray, planes: Sequence[int], corner: tuple[int, int]
) -> tuple[NDArray, dict[str, Any]]:
    """Return a run of planes as a project takes masks, and the keywords that place it."""
    if len(planes) == 1:
        return values[0], {"plane": planes[0], "origin": corner}
    first = *np.unravel_index(planes[0], image.plane_shape), *corner
    starts = dict(zip(image.plane_axes + "YX", first, strict=True))
    box = np.einsum(f"TZYX->{image.axes}", values[None])
    return box, {"origin": tuple(starts[axis] for axis in image.axes)}
