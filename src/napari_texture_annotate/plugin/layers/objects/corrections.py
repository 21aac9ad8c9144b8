"""What a click, a line or a loop does to the objects under it.

Paths are (n, 2) as (y, x), in the image's pixels.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....errors import InputError
from ....images.rasterising import rasterise
from ....objects.detection import Detection, Match
from ....objects.lessons import PlaneTag
from ....objects.pixels import holds, shared_area
from ....project.project import Project


def crossed(shown: Sequence[Detection], path: NDArray, kinds: Container[str]) -> list[Detection]:
    """Return the objects on a path, those with most of it first.

    If the path meets any of the `kinds`, as it would a spot in a nucleus, others are left out.
    """
    if not shown:
        return []
    line = rasterise("path", path, shown[0].source.sizes[0])
    lengths = {each: shared_area(line, each.pixels) for each in shown} if line else {}
    met = [each for each in shown if lengths.get(each) or holds(each.pixels, path[0])]
    met.sort(key=lambda each: -lengths.get(each, 0))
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
    top, left, bottom, right = met[0].box
    onward = way / np.linalg.norm(way) * np.hypot(bottom - top, right - left)
    project.split_object(met[0], np.vstack([path[0] - onward, path, path[-1] + onward]))


def outline(project: Project, tag: PlaneTag, shown: Sequence[Detection], loop: NDArray) -> None:
    """Make the inside of a loop an object, in the place of those `shown` that it redraws."""
    if len(project.object_classes[tag.kind].areas) > 1:
        raise InputError(f"A {tag.kind!r} has several parts: paint them, and press Add example.")
    if not (new := rasterise("polygon", loop, project.images[tag.image].sizes[0])):
        raise InputError("Draw a loop around an object to add it, or to redraw it.")
    # The screen may not show the latest examples yet.
    candidates = [*_examples(project, tag), *(each for each in shown if not each.taught)]
    shared = {each: shared_area(each.pixels, new) for each in candidates}
    old = [each for each in shared if 2 * shared[each] > min(each.pixels.area, new.area)]
    drawn: dict[str, Any] = {"mask": new.mask, "origin": new.origin, "step": new.step}
    if not old:
        project.add_object(tag.image, tag.kind, plane=tag.plane, **drawn)
        return
    main, *fragments = sorted(old, key=lambda each: (not each.taught, -shared[each]))
    for each in fragments:
        if each.taught:  # Found ones give way by themselves.
            project.reject(each)
    project.redraw_object(main, **drawn)


def _examples(project: Project, tag: PlaneTag) -> list[Detection]:
    classes, image = project.object_classes, project.images[tag.image]
    return [
        Detection.placed(
            Match(each.areas, 1, {}, taught=True), classes[each.kind], image, tag.plane
        )
        for each in project.state.objects.on(tag)
        if not each.rejected
    ]
