"""Which matches count: none twice, and only those within their class's limits."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from ..features.grid import grown, length, overlapping
from ..images import Image
from ..images.pixel_set import PixelSet
from .pixels import Extent, shared_area, union
from .voxels import VoxelSet

if TYPE_CHECKING:
    from .detection import Match
    from .hierarchy import ObjectClass

SPECK_SHARE = 0.1
"""A speck is under this share of the usual area. In a volume it is as wide."""


class Nearby(Generic[Extent]):
    """Looks up sets of pixels by place, in a time that does not grow with their number."""

    def __init__(self, sets: Iterable[Extent]) -> None:
        self._sets: list[Extent] = list(sets)
        boxes = np.array([_sides(each) for each in self._sets] or [[1]])
        # Boxes of the mean size and shape, so that one giant does not lie in very many.
        mean = boxes.mean(axis=0)
        scale = (boxes.prod(axis=1).mean() / mean.prod()) ** (1 / len(mean))
        self._sides = np.ceil(2 * scale * mean).astype(int).tolist()
        self._squares: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for number, each in enumerate(self._sets):
            for square in self._under(each):
                self._squares[square].append(number)

    def sharing(self, pixels: Extent, before: int | None = None) -> dict[int, int]:
        """Return the place in the list of each set that overlaps one, and by how much.

        With `before`, only the sets before that place count.
        """
        if not self._sets or before == 0:
            return {}
        near = {n for square in self._under(pixels) for n in self._squares.get(square, ())}
        others = (n for n in sorted(near) if before is None or n < before)
        return {n: area for n in others if (area := shared_area(pixels, self._sets[n]))}

    def _under(self, pixels: Extent) -> Iterator[tuple[int, ...]]:
        runs = map(overlapping, pixels.bounds, self._sides)
        return product(*(range(run.start, run.stop) for run in runs))


def _sides(pixels: PixelSet | VoxelSet) -> list[float]:
    return [float(length(axis)) for axis in pixels.bounds]


def disjoint(matches: list[Match], rejected: tuple[Extent, ...] = ()) -> list[Match]:
    """Give contested pixels to what was `rejected`, or to the earlier match.

    A match that would lose a third is dropped. A taught one never is, and yields only to matches.
    """
    sets: list[Any] = [*rejected, *(match.pixels for match in matches)]
    nearby, kept, answer = Nearby(sets), set(range(len(rejected))), []
    for number, match in enumerate(matches, len(rejected)):
        first = len(rejected) if match.taught else 0
        earlier = nearby.sharing(sets[number], before=number)
        shared = {n: area for n, area in earlier.items() if n in kept and n >= first}
        if shared and sum(shared.values()) > match.pixels.area / 3 and not match.taught:
            continue
        for rival in shared:
            left = {name: pixels.without(sets[rival]) for name, pixels in match.areas.items()}
            match = replace(match, areas={name: union(each) for name, each in left.items() if each})
        if match.areas:
            kept.add(number)
            answer.append(match)
    return answer


def usual_size(objects: Sequence[PixelSet] | Sequence[VoxelSet]) -> int:
    """Return the size of the median pixel's object, since specks may well outnumber the rest."""
    areas = np.sort([0, *(each.area for each in objects)])
    return int(areas[np.cumsum(areas).searchsorted(areas.sum() / 2)])


def has_parts(definition: ObjectClass, areas: Container[str]) -> bool:
    """Tell whether an object has all that its class requires."""
    return all(area in areas for part in definition.parts if part.required for area in part.areas)


def has_size(definition: ObjectClass, pixels: PixelSet | VoxelSet) -> bool:
    """Tell whether an object is within its class's smallest and largest size."""
    largest = math.inf if definition.max_pixels is None else definition.max_pixels
    return (definition.min_pixels or 0) <= pixels.area <= largest


def on_border(pixels: PixelSet | VoxelSet, image: Image, region: PixelSet | None) -> bool:
    """Tell whether an object reaches the edge of its image, or of the region that is worked on."""
    if isinstance(pixels, VoxelSet):
        planes, (_, top, left) = pixels.bounds[0], pixels.origin
        if planes.start == 0 or planes.stop == image.header.length("Z"):
            return True
        pixels = PixelSet(pixels.mask.max(axis=0), (top, left), pixels.step)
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
