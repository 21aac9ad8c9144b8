"""Where in a stack the examples lie, and going from one such place to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ..project.state import Example
from .session import Session


def marked_along(session: Session, axis: int) -> dict[int, set[int]]:
    """Return by index along an axis the values of the labels that have examples there.

    Only those count in the volume that the sliders of earlier axes show.
    """
    image, values = session.image, defaultdict(set)
    assert image
    leading, places = len(image.plane_shape), list(np.ndindex(image.plane_shape))
    earlier = [other for other in slider_axes(session) if other < min(axis, leading)]
    for example in _here(session):
        place, pixels = places[example.plane], example.pixels
        if any(place[other] != places[session.plane][other] for other in earlier):
            continue
        if axis < leading:
            values[place[axis]].add(example.value)
            continue
        side = axis - leading
        for index in np.flatnonzero(pixels.mask.any(axis=1 - side).repeat(pixels.step)).tolist():
            values[pixels.origin[side] + index].add(example.value)
    return values


def slider_axes(session: Session) -> list[int]:
    """Return the image's axes that have a slider."""
    placement, dims = session.placement, session.viewer.dims
    if placement is None:
        return []
    return [axis for axis in placement.order(dims)[: -dims.ndisplay] if placement.shape[axis] > 1]


def jump(session: Session, by: int) -> None:
    """Go to the next section that has examples, or with -1 the previous one. The ends join."""
    session.settling.emit()
    image, placement, dims = session.image, session.placement, session.viewer.dims
    if not (image and placement and (axes := sorted(slider_axes(session)))):
        return
    here = tuple(placement.index_at(dims.point)[axis] for axis in axes)
    places = list(np.ndindex(image.plane_shape))
    stops = sorted(
        {tuple(_fullest(e, places[e.plane], axis) for axis in axes) for e in _here(session)}
    )
    if not stops:
        session.say("This image has no examples yet.")
        return
    ahead = [each for each in stops if (each > here if by > 0 else each < here)] or stops
    for axis, index in zip(axes, ahead[0 if by > 0 else -1], strict=True):
        session.slide(axis, index)


def _here(session: Session) -> list[Example]:
    name = session.image.name if session.image else None
    return [each for each in session.state.examples if each.image == name]


def _fullest(example: Example, place: tuple[int, ...], axis: int) -> int:
    """Return the index along an axis of the section that shows most of an example."""
    if axis < len(place):
        return place[axis]
    side, pixels = axis - len(place), example.pixels
    counts = pixels.mask.sum(axis=1 - side)
    fullest = np.flatnonzero(counts == counts.max())
    return pixels.origin[side] + int(fullest[len(fullest) // 2]) * pixels.step


def marks(examples: Iterable[Example]) -> Iterator[Example]:
    """Yield the examples, but of a stroke through several planes only the first."""
    for last, example in pairwise([None, *examples]):
        assert example
        if not (last and _continues(example, last)):
            yield example


def _continues(example: Example, last: Example) -> bool:
    kinds = {(each.image, each.value, each.negative) for each in (example, last)}
    above = example.plane == last.plane + 1 and example.pixels.meets(last.pixels.bounds)
    return above and len(kinds) == 1
