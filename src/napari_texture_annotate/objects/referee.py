"""Telling classes of objects apart by size, shape, intensity, texture and parts."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.depth import volume_of
from ..features.resolution import Resolution
from ..images import Image
from ..images.pixel_set import PixelSet
from .classifiers import some
from .depth import Depth
from .pixels import remembered, steps, union
from .voxels import VoxelSet, voxel_size

SHAPE_TRAITS = ("size", "elongation", "roundness", "share of its first part", "number of pieces")
CHANNEL_TRAITS = ("intensity", "texture", "grain")
"""The mean, the deviation from it, and the difference between neighbouring pixels."""
NEIGHBOURS, MAX_EXAMPLES, MAX_SECTIONS = 3, 200, 7
LEAST_SPREAD = 0.05
"""Examples that agree more closely than this in a trait are taken to do so by chance."""

Areas = Mapping[str, Any]
"""The pixels or the voxels of each perceptual area."""


@dataclass(frozen=True, eq=False)
class Referee:
    """The nearest examples decide, by the traits in which the classes differ most."""

    examples: Mapping[str, NDArray]
    """By class that competes: (examples, traits)."""
    pixel_size: tuple[float, float] | None
    depth: Depth

    @classmethod
    def fit(cls, taught: Mapping[str, Sequence[tuple[Image, int, Areas]]]) -> Referee:
        """Learn from the image, plane and areas of each class's examples."""
        image, plane, _ = next(iter(taught.values()))[0]
        blank = cls({}, image.pixel_size, Depth.of(image, plane))
        examples = {
            kind: np.array([blank.traits(*own[n]) for n in some(np.arange(len(own)), MAX_EXAMPLES)])
            for kind, own in taught.items()
        }
        return cls(examples, blank.pixel_size, blank.depth)

    def size(self, image: Image, pixels: PixelSet | VoxelSet) -> float:
        """Return the log area of an object, or of the middle of a ball of its volume."""
        zoom = Resolution(self.pixel_size, 1).zoom(image)
        if isinstance(pixels, PixelSet):
            return math.log(pixels.area * math.prod(zoom))
        volume = pixels.area * math.prod(voxel_size(image)) * zoom[1] ** 3
        return math.log(math.pi * (3 * volume / (4 * math.pi)) ** (2 / 3))

    def traits(self, image: Image, plane: int, areas: Areas) -> NDArray:
        """Return `SHAPE_TRAITS`, then each of `CHANNEL_TRAITS` for every channel."""
        key = "traits", image, plane, self.pixel_size, self.depth
        return remembered(areas.values(), key, lambda: self._traits(image, plane, areas))

    def _traits(self, image: Image, plane: int, areas: Areas) -> NDArray:
        pixels = union(areas.values())
        mask, places, solid = pixels.mask, np.argwhere(pixels.mask), pixels.mask.ndim == 3
        sides = np.multiply(voxel_size(image), steps(pixels)) if solid else np.ones(2)
        spreads = np.cov(places.T, bias=True) + np.eye(mask.ndim) / 12
        axes = np.sqrt(np.linalg.eigvalsh(spreads * np.outer(sides, sides)))
        ellipse = (4 * math.pi / 3 * 5**1.5 if solid else 4 * math.pi) * axes.prod()
        touching = np.ones((3,) * mask.ndim)
        shape = (
            self.size(image, pixels),
            math.log(axes[-1] / axes[0]),
            len(places) * sides.prod() / ellipse,
            next(iter(areas.values())).area / pixels.area,
            math.log(sum(ndimage.label(each.mask, touching)[1] for each in areas.values())),
        )
        if solid:
            stack, levels = volume_of(image, plane), some(np.array(pixels.levels), MAX_SECTIONS)
            read = [self._under(image, stack[z], pixels.section(z)) for z in levels]
        else:
            read = [self._under(image, plane, pixels)]
        inside, changes = map(np.hstack, zip(*read, strict=True))
        grain = np.abs(changes).sum(axis=1) / max(changes.shape[1], 1)
        # Nearly logarithms, so that a difference counts in proportion.
        return np.r_[shape, np.arcsinh(100 * np.r_[inside.mean(axis=1), inside.std(axis=1), grain])]

    def _under(self, image: Image, plane: int, pixels: PixelSet) -> tuple[NDArray, NDArray]:
        """Return by channel the values of some pixels, and their changes to the next."""
        rows, columns = (slice(axis.start, axis.stop, pixels.step) for axis in pixels.bounds)
        read = image.read(plane, rows, columns).values
        working = Resolution(self.pixel_size, 1).plane(image, plane)
        values = self.depth.scale(np.where(np.isfinite(read), read, 0), working)
        values, mask = values / 2.0**self.depth.peak, pixels.mask[*map(slice, values.shape[1:])]
        down = np.diff(values, axis=1)[:, mask[1:] & mask[:-1]]
        across = np.diff(values, axis=2)[:, mask[:, 1:] & mask[:, :-1]]
        return values[:, mask], np.hstack([down, across])

    def decide(self, traits: NDArray, kinds: Collection[str]) -> tuple[str, str]:
        """Return which of two or more competing classes an object is, and the reason in words."""
        tables = {kind: rows for kind, rows in self.examples.items() if kind in kinds}
        means = np.array([rows.mean(axis=0) for rows in tables.values()])
        within = np.mean([rows.var(axis=0) for rows in tables.values()], axis=0) + LEAST_SPREAD**2
        between = means.var(axis=0)
        weights = between / (between + within) / within
        gaps = {}
        for kind, rows in tables.items():
            terms = weights * (rows - traits) ** 2
            nearest = terms[np.argsort(terms.sum(axis=1), kind="stable")[:NEIGHBOURS]]
            gaps[kind] = np.average(nearest, axis=0, weights=0.25 ** np.arange(len(nearest)))
        best, second = sorted(gaps, key=lambda kind: gaps[kind].sum())[:2]
        trait = _trait_names(len(traits))[(gaps[second] - gaps[best]).argmax()]
        return best, f"It is more like {best!r} than {second!r}, above all in {trait}."


def trait_count(channels: int) -> int:
    return len(SHAPE_TRAITS) + len(CHANNEL_TRAITS) * channels


def _trait_names(count: int) -> list[str]:
    channels = (count - len(SHAPE_TRAITS)) // len(CHANNEL_TRAITS)
    where = [f" of channel {n + 1}" for n in range(channels)] if channels > 1 else [""]
    return [*SHAPE_TRAITS, *(what + each for what in CHANNEL_TRAITS for each in where)]
