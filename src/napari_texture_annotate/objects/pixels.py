"""Arithmetic on the pixel sets of objects, and on their voxel sets."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, ref

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.grid import relative
from ..images.pixel_set import PixelSet
from .voxels import VoxelSet

Answer = TypeVar("Answer")
Extent = TypeVar("Extent", PixelSet, VoxelSet)
"""Where an object is, in a plane or in a volume. One call takes sets of one sort."""


class Sectioned:
    """An object that is seen in one plane, where it has `areas`, and may go on in others."""

    areas: Mapping[str, PixelSet]
    solid: Mapping[str, VoxelSet] | None
    """The areas in the volume, if it is an object of a volume."""

    @property
    def whole(self) -> Mapping[str, Any]:
        """The areas in all its planes."""
        return self.solid or self.areas

    @cached_property
    def extent(self) -> Any:
        """All of it: its `voxels` if it has any, or else its pixels."""
        return union(self.whole.values())

    @property
    def voxels(self) -> VoxelSet | None:
        return self.extent if self.solid else None


_KNOWN: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()


def remembered(sets: Iterable[Any], key: Hashable, compute: Callable[[], Answer]) -> Answer:
    """Compute something of some sets once, and keep it for as long as the first is in use."""
    first, *others = sets
    known, key = _KNOWN.setdefault(first, {}), (key, *map(ref, others))
    if key not in known:
        known[key] = compute()
    return known[key]


def steps(pixels: PixelSet | VoxelSet) -> tuple[int, ...]:
    """Return the sides of a set's elements along each axis."""
    return (1, pixels.step, pixels.step)[-pixels.mask.ndim :]


def frame(sets: Iterable[Extent]) -> Any:
    """Return the smallest box that holds all sets, with a step that misses none of them."""
    sets = list(sets)
    starts = np.array([each.origin for each in sets])
    stops = np.array([[axis.stop for axis in each.bounds] for each in sets])
    shifts: NDArray = (starts - starts[0])[:, -2:]
    step = int(np.gcd.reduce([*(each.step for each in sets), *shifts.flat]))
    strides = (1, step, step)[-starts.shape[1] :]
    return tuple(map(slice, starts.min(axis=0).tolist(), stops.max(axis=0).tolist(), strides))


def placed(like: Extent, mask: NDArray[np.bool_], box: Any) -> Extent | None:
    """Return the set, of the sort of `like`, that a mask on the elements of a `frame` holds."""
    corner: Any = tuple(axis.start for axis in box)
    return type(like).crop(mask, corner, box[-1].step)


def union(sets: Iterable[Extent]) -> Extent:
    first, *others = sets
    if not others:
        return first
    box = frame([first, *others])
    mask = first.within(box)
    for each in others:
        mask |= each.within(box)
    return replace(first, mask=mask, origin=tuple(axis.start for axis in box), step=box[-1].step)


def intersection(one: Extent, other: Extent) -> Extent | None:
    box = _shared_box(one, other)
    return placed(one, one.within(box) & other.within(box), box)


def shared_area(one: Extent, other: Extent) -> int:
    if not one.meets(other.bounds):
        return 0
    if one.step == other.step == 1:
        sides = zip(one.bounds, other.bounds, strict=True)
        box = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in sides)
        both = one.mask[relative(box, one.bounds)] & other.mask[relative(box, other.bounds)]
        return int(np.count_nonzero(both))
    box = _shared_box(one, other)
    return int(np.count_nonzero(one.within(box) & other.within(box))) * box[-1].step ** 2


def _shared_box(one: Extent, other: Extent) -> Any:
    return tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop), both.step)
        for a, b, both in zip(one.bounds, other.bounds, frame([one, other]), strict=True)
    )


def mostly_in(pixels: PixelSet | VoxelSet, region: PixelSet | None) -> bool:
    """Tell whether over half of an object is in a region, which is the same in every plane."""
    if region is None:
        return True
    if isinstance(pixels, PixelSet):
        return 2 * shared_area(pixels, region) > pixels.area
    sections = filter(None, map(pixels.section, pixels.levels))
    return 2 * sum(shared_area(each, region) for each in sections) > pixels.area


def widened(pixels: Extent) -> Extent:
    """Return a set with the elements that touch it."""
    mask = ndimage.maximum_filter(np.pad(pixels.mask, 1), 3)
    return replace(pixels, mask=mask, origin=_moved(pixels, [-1] * mask.ndim))


def pieces(numbers: NDArray[np.integer], like: Extent) -> Iterator[Extent]:
    """Yield the numbered pieces of an array that lies where `like` does."""
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        if box:
            corner = _moved(like, [axis.start for axis in box])
            yield replace(like, mask=numbers[box] == number, origin=corner)


def _moved(pixels: PixelSet | VoxelSet, elements: list[int]) -> Any:
    return tuple(np.add(pixels.origin, np.multiply(elements, steps(pixels))).tolist())


def holds(pixels: PixelSet, point: Iterable[float]) -> bool:
    return bool(pixels.sample(*(np.array([round(value)]) for value in point))[0, 0])


def centre(pixels: PixelSet | VoxelSet) -> NDArray:
    """Return the centroid, (y, x) or (z, y, x)."""
    return coordinates(pixels, pixels.mask).mean(axis=0)


def coordinates(pixels: PixelSet | VoxelSet, chosen: NDArray[np.bool_]) -> NDArray:
    """Return the image coordinates of the middles of the `chosen` elements of a set."""
    sides = np.array(steps(pixels))
    return np.argwhere(chosen) * sides + (pixels.origin + (sides - 1) / 2)
