"""What a click, a line or a loop does to the objects under it.

Paths are points (y, x) in the image's pixels or, in a side view of a volume, (z, y, x).
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....errors import InputError
from ....images.pixel_set import PixelSet
from ....images.rasterising import rasterise
from ....objects.detection import Detection
from ....objects.lessons import PlaneTag, Specimen
from ....objects.pixels import shared_area, steps
from ....project.project import Project

MOST_POINTS = 4096
"""A path is followed in at most so many steps, which is finer than any screen."""


def crossed(shown: Sequence[Detection], path: NDArray, kinds: Container[str]) -> list[Detection]:
    """Return the objects on a path, those with most of it first.

    If the path meets any of the `kinds`, as it would a spot in a nucleus, others are left out.
    """
    way = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    along = np.linspace(0, way[-1], min(int(2 * way[-1]), MOST_POINTS) + 1)
    points = np.column_stack([np.interp(along, way, axis) for axis in path.T]).round().astype(int)
    box: Any = tuple(map(slice, points.min(axis=0), points.max(axis=0) + 1))
    lengths = {}
    for each in shown:
        if (extent := each.pixels if path.shape[1] == 2 else each.voxels) and extent.meets(box):
            elements = (points - extent.origin) // steps(extent)
            within = ((elements >= 0) & (elements < extent.mask.shape)).all(axis=1)
            lengths[each] = np.count_nonzero(extent.mask[*elements[within].T])
    met = sorted(filter(lengths.get, lengths), key=lambda each: -lengths[each])
    return [each for each in met if each.kind in kinds] or met


def delete(project: Project, met: Sequence[Detection]) -> None:
    if not met:
        raise InputError("Click an object to delete it, or drag across several.")
    for each in met:
        project.reject(each)


def merge(project: Project, met: Sequence[Detection]) -> None:
    if len(met) < 2:
        raise InputError("Drag from one object into another of its class to merge them.")
    project.merge_objects(met)


def assign(project: Project, met: Sequence[Detection], kind: str) -> None:
    if not met:
        raise InputError(f"Click an object to make it a {kind!r}.")
    for each in met:
        project.set_class(each, kind)


def split(project: Project, met: Sequence[Detection], path: NDArray) -> None:
    """Cut the object that has most of a line. The line need not quite reach its edges."""
    if not met or not (way := path[-1] - path[0]).any():
        raise InputError("Draw a line across an object to split it.")
    across = np.linalg.norm([axis.stop - axis.start for axis in met[0].extent.bounds])
    onward = way / np.linalg.norm(way) * across
    project.split_object(met[0], np.vstack([path[0] - onward, path, path[-1] + onward]))


def draw(project: Project, tag: PlaneTag, shown: Sequence[Detection], loop: NDArray) -> None:
    """Make the inside of a loop an object, exactly as it was drawn."""
    if len(project.object_classes[tag.kind].areas) > 1:
        raise InputError(f"A {tag.kind!r} has several parts: paint them, and press Add example.")
    if loop.shape[1] > 2:
        raise InputError("Objects are drawn in the XY view. From the side, paint.")
    if not (new := rasterise("polygon", loop, project.images[tag.image].sizes[0])):
        raise InputError("Draw a loop around an object to add it, or to redraw it.")
    put(project, tag, new, shown)


def put(project: Project, tag: PlaneTag, new: PixelSet, shown: Sequence[Detection] = ()) -> None:
    """Teach an object of one part, in place of the examples and those `shown` that it redraws."""
    # The screen may not show the latest examples yet.
    candidates = [*_examples(project, tag), *(each for each in shown if not each.taught)]
    shared = {each: shared_area(each.pixels, new) for each in candidates}
    old = [each for each in shared if 2 * shared[each] > min(each.pixels.area, new.area)]
    if not old:
        (area,) = project.object_classes[tag.kind].areas
        # Not `chosen`: an object that was missed is still sorted into the classes among its own.
        project.add_specimens([Specimen(tag.image, tag.plane, tag.kind, {area: new})])
        return
    main, *fragments = sorted(old, key=lambda each: (not each.taught, -shared[each]))
    for each in fragments:
        if each.taught:  # Found ones give way by themselves.
            project.reject(each)
    project.redraw_object(main, mask=new.mask, origin=new.origin, step=new.step)


def _examples(project: Project, tag: PlaneTag) -> list[Detection]:
    classes, image = project.object_classes, project.images[tag.image]
    here = (each for each in project.state.objects.on(tag) if not each.rejected)
    return [
        replace(Detection.of_specimen(each, classes[each.kind], image), sortable=not each.chosen)
        for each in here
    ]
