"""Choosing where a class's candidates come from: grown cores, or grouped regions."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached

from ..errors import InputError
from ..images.pixel_set import PixelSet
from ..parallel import Progress, serial_blas, silent
from . import learning, outlines
from .apprentice import CoreDetector, Detector
from .classifiers import registered
from .detecting import detect
from .hierarchy import ObjectClass
from .lessons import Specimen
from .material import TaughtPlane
from .pixels import centre, shared_area
from .sifting import Nearby
from .whole_images import MIN_PLANES

LEAST_EXAMPLES = 4
"""With fewer, too little is left to learn from when some are left out."""
LARGE = 2
"""Objects that cores see reduced this often are large. Regions win a tie for those."""
FAIR, CLEAR_GAIN = 0.5, 0.2
"""For small objects regions are slow, so they are tried only where cores fall below a fair F1.
They must then lead clearly, lest each new example change the source."""
TESTED, TESTED_SIDE = 16, 16
"""The trial ends after so many examples, each looked for in a window so many times as wide."""

Planes = tuple[TaughtPlane, ...]
Learner = Callable[[Planes], Detector | CoreDetector]


def _key(definition: ObjectClass, planes: Planes, progress: Progress) -> Hashable:
    # A name may be registered again, for another classifier.
    return definition, planes, *map(registered, definition.classifiers.values())


# No waiting for another thread's answer: that thread may be waiting for this one's core.
@cached(LRUCache(32), _key, threading.Lock())
def learn(definition: ObjectClass, planes: Planes, progress: Progress) -> Detector | CoreDetector:
    """Learn a class from the source that suits it. Its lessons must not be `lacking`."""

    def regions(some: Planes) -> Detector:
        return learning.learn(definition, some, progress)

    if definition.source != "cores" and not _has_choice(definition, planes):
        return regions(planes)
    scale = outlines.scale_of(planes)

    @serial_blas()
    def cores(some: Planes) -> CoreDetector:
        return outlines.learn(definition, scale, some, progress)

    if definition.source is None:
        own, large = _left_out_f1(cores, planes), scale.downsample >= LARGE
        if large or own < FAIR:
            needed = max(own, FAIR) if large else own + CLEAR_GAIN
            if _left_out_f1(regions, planes) >= needed:
                return regions(planes)
    return cores(planes)


def _has_choice(definition: ObjectClass, planes: Planes) -> bool:
    showing = sum(bool(plane.examples) for plane in planes)
    lacking = sum(plane.complete and not plane.examples for plane in planes)
    return (
        definition.source is None
        and not definition.needs_regions
        and sum(len(plane.examples) for plane in planes) >= LEAST_EXAMPLES
        and min(showing, lacking) < MIN_PLANES  # The vote on whole images is made of regions.
    )


def _left_out_f1(learner: Learner, planes: Planes) -> float:
    """Learn from half of the examples, and look for the others; then the other way round."""
    right = wrong = tested = 0
    for kept, left_out in _halves(planes):
        try:
            detector = learner(kept)
        except InputError:  # This half holds no usable example.
            continue
        for plane in left_out:
            if tested < TESTED:
                counts = _trial(detector, plane)
                right, wrong, tested = np.add((right, wrong, tested), counts).tolist()
        if tested >= TESTED:
            break
    return 2 * right / max(right + wrong + tested, 1)


def _halves(planes: Planes) -> Iterator[tuple[Planes, Planes]]:
    """Part the planes with examples in two or, if there is only one, its examples."""
    showing = [plane for plane in planes if plane.examples]
    for half in 0, 1:
        if len(showing) > 1:
            left_out = tuple(showing[half::2])
            yield tuple(plane for plane in planes if plane not in left_out), left_out
            continue
        only, hidden = showing[0], tuple(showing[0].examples[half::2])
        rest = tuple(each for each in only.specimens if each not in set(hidden))
        kept = replace(only, specimens=rest, complete=False)
        others = (plane for plane in planes if plane is not only)
        yield (kept, *others), (replace(only, specimens=hidden, complete=False),)


def _trial(detector: Detector | CoreDetector, plane: TaughtPlane) -> tuple[int, int, int]:
    """Count the examples that are found, the matches known to be wrong, and the examples tried."""
    middle = plane.examples[len(plane.examples) // 2].pixels
    side = max(TESTED_SIDE * max(middle.mask.shape) * middle.step, 1024)
    top, left = np.maximum(centre(middle) - side // 2, 0).astype(int).tolist()
    window = PixelSet(np.ones((1, 1), bool), (top, left), side)
    small = max(plane.image.height, plane.image.width) <= side
    found = detect(detector, plane.image, plane.plane, plane.region if small else window, silent)
    tried: list[Specimen] = [s for s in plane.examples if small or s.pixels.meets(window.bounds)]
    nearby = Nearby(each.pixels for each in found)
    right = sum(
        any(3 * area > s.pixels.area + found[n].pixels.area for n, area in overlaps.items())
        for s in tried
        for overlaps in [nearby.sharing(s.pixels)]
    )
    inside = [m for m in found if not plane.region or shared_area(m.pixels, plane.region)]
    return right, max(len(inside) - right, 0) if plane.complete else 0, len(tried)
