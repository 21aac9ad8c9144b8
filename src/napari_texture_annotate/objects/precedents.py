"""What the edits to some objects of a painted label say about the others.

An edit reaches only the objects that are at least as clear a case as the one that was edited, and
an example to the contrary that is nearer holds it off.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..images import Image
from .classifiers import distances, some
from .depth import Depth
from .pixels import Extent, pieces, remembered, steps, union, widened
from .referee import MAX_EXAMPLES, Referee, trait_count
from .sifting import Nearby
from .voxels import voxel_size

if TYPE_CHECKING:
    from .lessons import Specimen

SLACK = np.array([0.04, math.log(1.25)])
"""How much a clump's neck, and its log size, may differ from a precedent's in the wrong way."""
NO_NECK = 0.98
"""A neck that is wider than this is a ripple in an outline."""
ODD, ODD_SPREADS = 0.5, 2.5
"""A deleted object stands for others if its traits are this far from the usual object's: in
logarithms, and as a multiple of how far the others' are."""


@dataclass(frozen=True, eq=False)
class Precedents:
    pixel_size: tuple[float, float] | None
    depth: Depth
    whole: NDArray
    """(objects, 2): the narrowest neck and the log size of what is one object."""
    apart: NDArray
    """The same, of what is two."""
    kept: NDArray
    deleted: NDArray
    """(objects, traits)."""

    @classmethod
    def fit(cls, specimens: Sequence[Specimen], images: Mapping[str, Image]) -> Precedents:
        """Learn from whole objects: an outline in one plane of a volume is none."""
        first = images[specimens[0].image]
        gauge = Referee({}, first.pixel_size, Depth.of(first, specimens[0].plane))
        together, whole, apart, deleted = defaultdict(list), [], [], []
        for each in specimens:
            together[each.image, each.stack or each.plane].append(each)
        for (name, _), here in together.items():
            taught = [each.extent for each in here if not each.rejected]
            whole += [_clump(gauge, images[name], each) for each in taught]
            pairs = _touching(taught)
            apart += [_clump(gauge, images[name], taught[a], taught[b]) for a, b in pairs]
            # What lies on or beside an example was only drawn wrongly.
            nearby = Nearby(taught)
            deleted += [s for s in here if s.rejected and not nearby.sharing(widened(s.extent))]
        kept = [each for each in specimens if deleted and not each.rejected]
        kept = [kept[n] for n in some(np.arange(len(kept)), MAX_EXAMPLES)]
        traits = (
            [gauge.traits(images[each.image], each.plane, each.whole) for each in own]
            for own in (kept, deleted)
        )
        return cls(
            gauge.pixel_size,
            gauge.depth,
            *(np.unique(np.reshape(rows, (-1, 2)), axis=0) for rows in (whole, apart)),
            *(np.reshape(rows, (-1, trait_count(first.channels))) for rows in traits),
        )

    def followed(
        self, objects: Sequence[Extent], speck: float, image: Image, plane: int
    ) -> list[Extent]:
        """Split, merge and delete among the objects of a plane or a volume, and drop its specks."""
        least = self.whole[:, 1].min(initial=np.inf) - SLACK[1]
        left = [each for each in objects if each.area >= speck or self._size(image, each) >= least]
        left = self._merged([piece for each in left for piece in self._split(each, image)], image)
        if not (len(self.deleted) and left):
            return left
        traits = np.array([self._gauge.traits(image, plane, {"": each}) for each in left])
        return [each for each, odd in zip(left, self._like_deleted(traits), strict=True) if not odd]

    @property
    def _gauge(self) -> Referee:
        return Referee({}, self.pixel_size, self.depth)

    def _size(self, image: Image, pixels: Extent) -> float:
        return self._gauge.size(image, pixels)

    def _verdict(self, clump: tuple[float, float]) -> tuple[bool, float] | None:
        """Return whether the nearest precedent that reaches a clump is one object, and its neck."""
        reaching = []
        for one, rows in (True, self.whole), (False, self.apart):
            # A wider neck and a smaller size make a clump more surely one object.
            leads = (np.subtract(clump, rows) / SLACK) * ((1, -1) if one else (-1, 1))
            reaches = (leads >= -1).all(axis=1)
            if one:  # One giant with a neck says nothing of pairs that are far smaller.
                reaches &= (leads[:, 1] <= 2) | (rows[:, 0] >= NO_NECK)
            if reaches.any():
                gaps = np.square(leads[reaches]).sum(axis=1)
                reaching.append((gaps.min(), one, float(rows[reaches][gaps.argmin(), 0])))
        return min(reaching)[1:] if reaching else None

    def _split(self, pixels: Extent, image: Image) -> list[Extent]:
        from .necks import NECK, Lobes

        cuts = self.apart[(self.apart[:, 0] > NECK) & (self.apart[:, 0] < NO_NECK)]
        if not len(cuts) or self._size(image, pixels) < cuts[:, 1].min() - SLACK[1]:
            return [pixels]
        clump = _clump(self._gauge, image, pixels)
        one, neck = self._verdict(clump) or (True, 0)
        if one or max(neck, clump[0]) >= NO_NECK or neck <= NECK:
            return [pixels]
        numbers = Lobes.of(np.pad(pixels.mask, 1), _spacing(image, pixels)).cut(clump[0])
        own = pieces(numbers[(slice(1, -1),) * numbers.ndim], pixels)
        return [part for each in own for part in self._split(each, image)]

    def _merged(self, objects: list[Extent], image: Image) -> list[Extent]:
        from .necks import NECK

        while (self.whole[:, 0] <= NECK).any():
            pairs = {
                (a, b): _clump(self._gauge, image, objects[a], objects[b])
                for a, b in _touching(objects)
            }
            taken: set[int] = set()
            merged: list[Extent] = []
            for pair in sorted(pairs, key=pairs.__getitem__, reverse=True):
                one, neck = self._verdict(pairs[pair]) or (False, 0)
                if one and neck <= NECK and taken.isdisjoint(pair):
                    taken.update(pair)
                    merged.append(union(objects[n] for n in pair))
            if not merged:
                break
            objects = [each for n, each in enumerate(objects) if n not in taken] + merged
        return objects

    def _like_deleted(self, traits: NDArray) -> NDArray[np.bool_]:
        weights = np.exp(traits[:, 0])  # By size, since specks may well outnumber the rest.
        median = functools.partial(np.quantile, q=0.5, weights=weights, method="inverted_cdf")
        usual = median(traits, axis=0)
        oddness = np.linalg.norm(traits - usual, axis=1)
        limit = max(ODD, ODD_SPREADS * median(oddness))
        odd = self.deleted[np.linalg.norm(self.deleted - usual, axis=1) > limit]
        to_deleted, to_kept = (
            np.sqrt(distances(traits, rows).min(axis=1, initial=np.inf).clip(0))
            for rows in (odd, self.kept)
        )
        return to_deleted < np.minimum(oddness / 2, to_kept)


def _touching(sets: Sequence[Extent]) -> Iterator[tuple[int, int]]:
    nearby = Nearby(sets)
    for one, pixels in enumerate(sets):
        yield from ((other, one) for other in nearby.sharing(widened(pixels), before=one))


def _clump(gauge: Referee, image: Image, *sets: Extent) -> tuple[float, float]:
    from .necks import Lobes

    def measure() -> tuple[float, float]:
        whole = union(sets)
        lobes = Lobes.of(np.pad(whole.mask, 1), _spacing(image, whole))
        return lobes.narrowest, gauge.size(image, whole)

    return remembered(sets, ("clump", image, gauge.pixel_size), measure)


def _spacing(image: Image, pixels: Extent) -> tuple[float, ...]:
    """Return the sides of a set's elements, of which the last is 1."""
    sides = voxel_size(image) if pixels.mask.ndim == 3 else (1, 1)
    return tuple(np.multiply(sides, steps(pixels)) / pixels.step)
