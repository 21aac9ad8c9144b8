"""Which of a plane's matches count: none twice, and only those within their class's limits."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ..features.grid import grown, overlapping
from ..images import Image
from ..images.pixel_set import PixelSet
from .detection import Match
from .hierarchy import ObjectClass
from .pixels import shared_area, union


class Nearby:
    """Looks up sets of pixels by place, in a time that does not grow with their number."""

    def __init__(self, sets: Iterable[PixelSet]) -> None:
        self._sets = list(sets)
        boxes = [each.mask.size * each.step**2 for each in self._sets]
        self._side = math.ceil(2 * math.sqrt(np.mean(boxes or [1])))
        self._squares: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for number, each in enumerate(self._sets):
            for square in self._under(each):
                self._squares[square].append(number)

    def sharing(self, pixels: PixelSet) -> dict[int, int]:
        """Return the place in the list of each other set that overlaps one, and by how much."""
        near = {n for square in self._under(pixels) for n in self._squares.get(square, ())}
        others = (n for n in sorted(near) if self._sets[n] is not pixels)
        return {n: area for n in others if (area := shared_area(pixels, self._sets[n]))}

    def _under(self, pixels: PixelSet) -> Iterator[tuple[int, ...]]:
        runs = (overlapping(axis, self._side) for axis in pixels.bounds)
        return product(*(range(run.start, run.stop) for run in runs))


def disjoint(matches: list[Match], rejected: tuple[PixelSet, ...] = ()) -> list[Match]:
    """Give contested pixels to what was `rejected`, or to the earlier match.

    A match that would lose a third is dropped. A taught one never is, and yields only to matches.
    """
    # Copies, since an accepted or rejected match shares its set with the one that was found.
    sets = [replace(each) for each in (*rejected, *(match.pixels for match in matches))]
    nearby, kept, answer = Nearby(sets), set(range(len(rejected))), []
    for number, match in enumerate(matches, len(rejected)):
        first = len(rejected) if match.taught else 0
        shared = {n: a for n, a in nearby.sharing(sets[number]).items() if n in kept and n >= first}
        if sum(shared.values()) > match.pixels.area / 3 and not match.taught:
            continue
        for rival in shared:
            left = {name: pixels.without(sets[rival]) for name, pixels in match.areas.items()}
            match = replace(match, areas={name: union(each) for name, each in left.items() if each})
        if match.areas:
            kept.add(number)
            answer.append(match)
    return answer


def has_size(definition: ObjectClass, pixels: PixelSet) -> bool:
    """Tell whether an object is within its class's smallest and largest size."""
    largest = math.inf if definition.max_pixels is None else definition.max_pixels
    return (definition.min_pixels or 0) <= pixels.area <= largest


def on_border(pixels: PixelSet, image: Image, region: PixelSet | None) -> bool:
    """Tell whether an object reaches the edge of its image, or of the region that is worked on."""
    step, shape = pixels.step, (image.height, image.width)
    if any(a.start < step or a.stop + step > n for a, n in zip(pixels.bounds, shape, strict=True)):
        return True
    if region is None:
        return False
    rows, columns = grown(pixels.bounds, step, shape)
    outside = ~region.within(
        np.s_[rows.start : rows.stop : step, columns.start : columns.stop : step]
    )
    beside = outside[:-2, 1:-1] | outside[2:, 1:-1] | outside[1:-1, :-2] | outside[1:-1, 2:]
    return bool((beside & pixels.mask).any())
