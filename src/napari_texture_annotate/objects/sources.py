"""Choosing where a class's candidates come from: grown cores, or grouped regions."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from ..errors import InputError
from ..features.grid import length
from ..features.settings import Settings
from ..features.store import FeatureStore
from ..images.pixel_set import PixelSet
from ..parallel import Progress, serial_blas, silent
from . import learning, outlines, voting
from .apprentice import CoreDetector, Detector
from .classifiers import registered
from .detecting import detect
from .hierarchy import ObjectClass
from .lessons import Specimen
from .material import TaughtPlane
from .pixels import centre, shared_area
from .sifting import Nearby, on_border
from .whole_images import MIN_PLANES

LEAST_EXAMPLES = 4
"""With fewer, too little is left to learn from when some are left out."""
FAIR, CLEAR_GAIN = 0.5, 0.2
"""For small objects regions are slow, so they are tried only where cores fall below a fair F1.
They must then lead clearly, lest each new example change the source.
They draw finer outlines, so they win a tie for large objects and for those with parts."""
TESTED, TESTED_SIDE, NEAR_SIDE = 16, 16, 3
"""The trial ends after so many examples. They are looked for in one window so many times as wide,
or each in a small one of its own."""

Planes = tuple[TaughtPlane, ...]
Learner = Callable[[Planes], Detector | CoreDetector]


def _key(
    _store: FeatureStore,
    definition: ObjectClass,
    settings: Settings,
    planes: Planes,
    volumetric: bool,
    _: Progress,
) -> Hashable:
    # A name may be registered again, for another classifier.
    society = settings.models, settings.patch_size, settings.weights
    classifiers = map(registered, definition.classifiers.values())
    return definition, society, planes, volumetric, *classifiers


# No waiting for another thread's answer: that thread may be waiting for this one's core.
@cached(LRUCache(32), _key, threading.Lock())
@serial_blas()
def learn(
    store: FeatureStore,
    definition: ObjectClass,
    settings: Settings,
    planes: Planes,
    volumetric: bool,
    progress: Progress,
) -> Detector | CoreDetector:
    """Learn a class from the source that suits it. Its lessons must not be `lacking`.

    If it is `volumetric`, cores are found with features that look along Z. Regions never are.
    """

    def regions(some: Planes) -> Detector:
        return learning.learn(definition, some, progress)

    if definition.source != "cores" and not _has_choice(definition, planes):
        return regions(planes)
    scale = outlines.scale_of(store, planes, volumetric)

    def cores(some: Planes) -> CoreDetector:
        return outlines.sketch(store, definition, scale, settings, some, progress)

    if definition.source is None:
        own = _left_out_f1(store, cores, planes)
        detailed = scale.downsample >= voting.LARGE or len(definition.areas) > 1
        if detailed or own < FAIR:
            needed = max(own, FAIR) if detailed else own + CLEAR_GAIN
            if _left_out_f1(store, regions, planes) >= needed:
                return regions(planes)
    return outlines.refined(store, cores(planes), planes, progress)


def _has_choice(definition: ObjectClass, planes: Planes) -> bool:
    showing = sum(bool(plane.examples) for plane in planes)
    lacking = sum(plane.complete and not plane.examples for plane in planes)
    return (
        definition.source is None
        and not definition.needs_regions
        and sum(len(plane.examples) for plane in planes) >= LEAST_EXAMPLES
        and min(showing, lacking) < MIN_PLANES  # The vote on whole images is made of regions.
    )


def _left_out_f1(store: FeatureStore, learner: Learner, planes: Planes) -> float:
    """Learn from half of the examples, and look for the others; then the other way round.

    A first half without any mistake is enough.
    """
    right = wrong = tested = 0
    for kept, left_out in _halves(planes):
        try:
            detector = learner(kept)
        except InputError:  # This half holds no usable example.
            continue
        for plane in left_out:
            if tested < TESTED:
                counts = _trial(store, detector, plane)
                right, wrong, tested = np.add((right, wrong, tested), counts).tolist()
        if tested >= TESTED or (right == tested >= LEAST_EXAMPLES and not wrong):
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
        rest = tuple(filterfalse(set(hidden).__contains__, only.specimens))
        kept = replace(only, specimens=rest, complete=False)
        others = (plane for plane in planes if plane is not only)
        yield (kept, *others), (replace(only, specimens=hidden, complete=False),)


def _trial(
    store: FeatureStore, detector: Detector | CoreDetector, plane: TaughtPlane
) -> NDArray[np.integer]:
    """Count the examples that are found, the matches known to be wrong, and the examples tried."""
    examples, longest = plane.examples, max(plane.image.height, plane.image.width)
    middle = examples[len(examples) // 2]
    if longest <= (side := TESTED_SIDE * _side(middle)):
        return _count(store, detector, plane, examples, plane.region)
    if isinstance(detector, CoreDetector):  # It costs by the pixel, and regions by the tile.
        some = examples[:: math.ceil(2 * len(examples) / TESTED)]
        squares = [_square(each, NEAR_SIDE * _side(each)) for each in some]
        return np.sum(
            [_count(store, detector, plane, [s], at) for s, at in zip(some, squares, strict=True)],
            axis=0,
        )
    if longest <= (side := max(side, 1024)):
        return _count(store, detector, plane, examples, plane.region)
    square = _square(middle, side)
    return _count(
        store, detector, plane, [s for s in examples if s.pixels.meets(square.bounds)], square
    )


def _side(specimen: Specimen) -> int:
    return max(map(length, specimen.pixels.bounds))


def _square(specimen: Specimen, side: int) -> PixelSet:
    top, left = np.maximum(centre(specimen.pixels) - side // 2, 0).astype(int).tolist()
    return PixelSet(np.ones((1, 1), bool), (top, left), side)


def _count(
    store: FeatureStore,
    detector: Detector | CoreDetector,
    plane: TaughtPlane,
    tried: list[Specimen],
    window: PixelSet | None,
) -> NDArray[np.integer]:
    found = [
        each.pixels for each in detect(store, detector, plane.image, plane.plane, window, silent)
    ]
    nearby = Nearby(found)

    def partners(specimens: Iterable[Specimen]) -> set[int]:
        return {
            n
            for each in specimens
            for n, area in nearby.sharing(each.pixels).items()
            if 3 * area > each.pixels.area + found[n].area
        }

    wrong: set[int] = set()
    if plane.complete:
        near = (s for s in plane.examples if not window or s.pixels.meets(window.bounds))
        wrong = {n for n, each in enumerate(found) if _counts(each, plane, window)} - partners(near)
    return np.array([len(partners(tried)), len(wrong), len(tried)])


def _counts(pixels: PixelSet, plane: TaughtPlane, window: PixelSet | None) -> bool:
    """Tell whether a match lies in what is complete, and was not cut by the trial's window."""
    if window is plane.region:
        return True
    inside = not plane.region or shared_area(pixels, plane.region) > 0
    return inside and not on_border(pixels, plane.image, window)
