"""Regions, the lowest level, and the shapes of any groups of them."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from skimage import measure, segmentation

from .hierarchy import Segmentation

Groups: TypeAlias = sparse.csr_array
"""(groups, regions), with 1 where a region belongs to a group."""


def segment(colours: NDArray, side: float, settings: Segmentation) -> NDArray[np.int32]:
    """Cut (channels, h, w) into connected regions about `side` wide, numbered from 0."""
    low, high = np.quantile(colours[:, ::2, ::2], (0.001, 0.999))
    # Clipped, because the algorithms scale by the range, which one hot pixel would set.
    image = np.moveaxis(np.clip((colours - low) / (high - low or 1), -0.2, 1.2), 0, -1)
    count = max(round(image.shape[0] * image.shape[1] / side**2), 1)
    if settings.algorithm == "slic":
        labels = segmentation.slic(
            image, count, settings.compactness, max_num_iter=4, convert2lab=False
        )
    elif settings.algorithm == "watershed":
        ridges = edge_strength(np.moveaxis(image, -1, 0))
        labels = segmentation.watershed(ridges, count, compactness=settings.compactness / 30)
    else:
        # It warns of anything but three channels, so more or fewer are folded into three.
        folded = np.stack([image[..., c % image.shape[-1] :: 3].mean(-1) for c in range(3)], -1)
        scale = side / settings.compactness / 8
        labels = segmentation.felzenszwalb(folded, scale, min_size=round(side**2 / 2))
    return (measure.label(labels, background=-1) - 1).astype(np.int32)


def blur(maps: NDArray, sigma: float) -> NDArray:
    return ndimage.gaussian_filter(maps, sigma, mode="nearest", truncate=2.5, axes=(-2, -1))


def slopes(maps: NDArray) -> tuple[NDArray, NDArray]:
    """Return the derivatives along rows and columns, even of a single row."""
    down, across = (
        ndimage.correlate1d(maps, (-0.5, 0, 0.5), axis, mode="nearest") for axis in (-2, -1)
    )
    return down, across


def edge_strength(colours: NDArray) -> NDArray:
    down, across = slopes(colours)
    return np.sqrt((down**2 + across**2).sum(axis=0))


class Shapes(NamedTuple):
    """One value a group. The axes are those of the ellipse with the same second moments."""

    area: NDArray
    centre: NDArray
    major: NDArray
    minor: NDArray
    orientation: NDArray


class Regions:
    """A label image with sums that add up over groups, so that no group visits its pixels."""

    def __init__(self, labels: NDArray[np.integer], count: int | None = None) -> None:
        self.labels, self.count = labels, count or int(labels.max()) + 1
        y, x = np.indices(labels.shape, dtype=float)
        self._moments = self.sums([np.ones_like(y), y, x, y * y, x * x, y * x])
        self.area = self._moments[:, 0]
        self.centre = self._moments[:, 1:3] / np.maximum(self.area, 1)[:, None]

    def sums(self, maps: NDArray | list[NDArray]) -> NDArray:
        """Return (regions, maps)."""
        flat = self.labels.ravel().astype(np.intp)
        return np.stack([np.bincount(flat, each.ravel(), self.count) for each in maps], axis=1)

    def means(self, maps: NDArray | list[NDArray]) -> NDArray:
        return self.sums(maps) / np.maximum(self.area, 1)[:, None]

    def mostly(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Tell which regions have more than half of their pixels in a mask."""
        return self.means([mask])[:, 0] > 0.5

    def along_borders(self, values: NDArray) -> sparse.csr_array:
        """Sum a map over the border between each two regions: (regions, regions), symmetric."""
        first, second = self._crossings
        places = self.labels.flat[first], self.labels.flat[second]
        sums = (values.flat[first] + values.flat[second]) / 2
        half = sparse.csr_array((sums, places), shape=(self.count, self.count))
        return (half + half.T).tocsr()

    @cached_property
    def borders(self) -> sparse.csr_array:
        """The length of the border between each two regions, in pixel sides."""
        return self.along_borders(np.ones(self.labels.shape))

    def each(self) -> Groups:
        """Return every region as a group of its own."""
        return sparse.eye_array(self.count, format="csr")

    def shapes(self, groups: Groups) -> Shapes:
        sums = groups @ self._moments
        area = np.maximum(sums[:, 0], 1)
        y, x, yy, xx, yx = sums[:, 1:].T / area
        # A pixel is a square, whose own variance is 1/12.
        yy, xx, yx = yy - y * y + 1 / 12, xx - x * x + 1 / 12, yx - y * x
        middle, half = (yy + xx) / 2, np.hypot((yy - xx) / 2, yx)
        major, minor = 4 * np.sqrt(middle + half), 4 * np.sqrt(middle - half)
        return Shapes(area, np.c_[y, x], major, minor, np.arctan2(2 * yx, yy - xx) / 2)

    def box_areas(self, groups: Groups) -> NDArray:
        corners = np.ones((groups.shape[0], 4))
        filled = np.diff(groups.indptr) > 0
        corners[filled] = np.maximum.reduceat(
            self._corners[groups.indices], groups.indptr[:-1][filled]
        )
        return (corners[:, :2] + corners[:, 2:]).prod(axis=1)

    def perimeters(self, groups: Groups) -> NDArray:
        # Counting pixel sides overstates a slanted border, by 4 / pi on average.
        return (around(groups, self.borders) + groups @ self.on_frame) * np.pi / 4

    def connect(self, owners: NDArray, links: sparse.csr_array | None = None) -> NDArray:
        """Number from 1 the adjoining regions that have one owner. Those of owner 0 keep 0."""
        first, second = (self.borders if links is None else links).nonzero()
        same = (owners[first] == owners[second]) & (owners[first] > 0)
        graph = sparse.csr_array((same[same], (first[same], second[same])), self.borders.shape)
        pieces = sparse.csgraph.connected_components(graph, directed=False)[1] + 1
        return np.unique(np.r_[0, pieces * (owners > 0)], return_inverse=True)[1][1:]

    @cached_property
    def _crossings(self) -> tuple[NDArray, NDArray]:
        """The flat indices of the pixels on either side of every border."""
        labels, index = self.labels, np.arange(self.labels.size).reshape(self.labels.shape)
        down, across = index[:-1][labels[:-1] != labels[1:]], index[:, :-1]
        across = across[labels[:, :-1] != labels[:, 1:]]
        return np.r_[down, across], np.r_[down + labels.shape[1], across + 1]

    @cached_property
    def on_frame(self) -> NDArray:
        frame = np.r_[self.labels[0], self.labels[-1], self.labels[:, 0], self.labels[:, -1]]
        return np.bincount(frame, minlength=self.count)

    @cached_property
    def _corners(self) -> NDArray:
        """(-top, -left, bottom, right), so that a group's box is the maximum of its regions'."""
        boxes = (
            box or np.s_[0:1, 0:1] for box in ndimage.find_objects(self.labels + 1, self.count)
        )
        return np.array([(-y.start, -x.start, y.stop, x.stop) for y, x in boxes])


def groups_of(owners: NDArray) -> Groups:
    """Return the groups of owners 1 and up, in order."""
    owned = np.flatnonzero(owners)
    shape = int(owners.max(initial=0)), len(owners)
    return sparse.csr_array((np.ones(len(owned)), (owners[owned] - 1, owned)), shape)


def around(groups: Groups, borders: sparse.csr_array) -> NDArray:
    """Sum a measure of `borders` over the outline of each group."""
    return groups @ borders.sum(axis=1) - (groups @ borders).multiply(groups).sum(axis=1)
