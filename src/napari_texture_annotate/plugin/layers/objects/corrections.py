"""What a click, a line or a loop does to the objects under it.

Each correction is made of examples, so it is saved, can be undone, and teaches the rest.
Paths are (n, 2) as (y, x), in the image's pixels.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ....errors import InputError
from ....exchange.instances import teach
from ....images.pixel_set import PixelSet
from ....images.rasterising import rasterise
from ....objects.detection import Detection
from ....objects.lessons import PlaneTag
from ....objects.pixels import frame, holds, shared_area, union
from ....project.project import Project

Areas = Mapping[str, PixelSet]


def crossed(shown: Sequence[Detection], path: NDArray, kind: str) -> list[Detection]:
    """Return the objects on a path, those with most of it first.

    They are of one class: `kind` if the path meets any of it, as it would a spot in a nucleus.
    """
    if not shown:
        return []
    line = rasterise("path", path, shown[0].source.sizes[0])
    lengths = {each: shared_area(line, each.pixels) for each in shown} if line else {}
    met = [each for each in shown if lengths.get(each) or holds(each.pixels, path[0])]
    met.sort(key=lambda each: (each.kind != kind, -lengths.get(each, 0)))
    return [each for each in met if each.kind == met[0].kind]


def delete(project: Project, met: Sequence[Detection]) -> None:
    if not met:
        raise InputError("Click an object to delete it, or drag across several.")
    for each in met:
        project.reject(each)


def merge(project: Project, met: Sequence[Detection]) -> None:
    if len(met) < 2:
        raise InputError("Drag from one object into another of its class to merge them.")
    names = [name for name in met[0].definition.areas if any(name in each.areas for each in met)]
    whole = {name: union(each.areas[name] for each in met if name in each.areas) for name in names}
    _replace(project, met[0].tag, [whole])


def split(project: Project, met: Sequence[Detection], path: NDArray) -> None:
    """Cut the object that has most of a line in two. The line need not quite reach its edges."""
    from scipy import ndimage

    if not met or not (path[-1] - path[0]).any():
        raise InputError("Draw a line across an object to split it.")
    target = met[0]
    rows, columns = window = frame(target.areas.values())
    onward = (path[-1] - path[0]) / np.linalg.norm(path[-1] - path[0])
    onward *= np.hypot(rows.stop - rows.start, columns.stop - columns.start)
    mask, origin = target.pixels.within(window), (rows.start, columns.start)
    longer = np.vstack([path[0] - onward, path, path[-1] + onward])
    line = rasterise("path", (longer - origin) / rows.step, mask.shape)
    cut = line.within((slice(0, mask.shape[0]), slice(0, mask.shape[1]))) if line else False
    pieces, count = ndimage.label(mask & np.logical_not(cut))
    if count < 2:
        raise InputError("That line does not cut the object in two: draw it right across.")
    largest = 1 + np.argsort(np.bincount(pieces.ravel())[1:], kind="stable")[-2:]
    # The line's own pixels, and any crumbs, go to the nearer half.
    nearest = ndimage.distance_transform_edt(~np.isin(pieces, largest), None, False, True)
    halves = []
    for side in pieces[*nearest] == largest[:, None, None]:
        areas = {
            name: PixelSet.crop(pixels.within(window) & side, origin, rows.step)
            for name, pixels in target.areas.items()
        }
        halves.append({name: pixels for name, pixels in areas.items() if pixels})
    _replace(project, target.tag, halves)


def outline(project: Project, tag: PlaneTag, loop: NDArray) -> None:
    """Make the inside of a loop an object, in the place of any that was there."""
    definition = project.state.objects.object_class(tag.kind)
    if len(definition.areas) > 1:
        raise InputError(f"A {tag.kind!r} has several parts: paint them, and press Add example.")
    if not (pixels := rasterise("polygon", loop, project.images[tag.image].sizes[0])):
        raise InputError("Draw a loop around an object to add it, or to redraw it.")
    _replace(project, tag, [{definition.areas[0]: pixels}])


def _replace(project: Project, tag: PlaneTag, objects: Sequence[Areas]) -> None:
    """Teach objects, and forget the earlier examples of which they are a new version."""
    lessons = project.state.objects
    new = union(pixels for areas in objects for pixels in areas.values())
    project.remove_specimens(
        old
        for old in lessons.on(tag)
        if 2 * shared_area(old.pixels, new) > min(old.pixels.area, new.area) and not old.rejected
    )
    for areas in objects:
        teach(project, tag, areas)
    project.mark_complete(
        tag.image, tag.kind, lessons.pooled(tag) in lessons.complete, plane=tag.plane
    )
