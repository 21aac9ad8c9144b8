"""Grouping regions into the bodies of whole objects, and telling touching ones apart."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse, spatial
from skimage import feature, segmentation

from .apprentice import Build
from .classifiers import distances
from .evolution import Fitness, evolve
from .regions import Groups, around, groups_of
from .rings import Rings
from .segmented import SegmentedTile

STRONG = 0.6
WEAK = 0.4
"""The least memberships of strong and weak regions, either side of an even chance."""

_BLUR = 2
"""How far an object's colour reaches beyond its outline, in working pixels."""

# A large difference within a class, in the logarithm of the aspect ratio, in how much of its
# ellipse an object fills, in the root of an area's share, and in how far off centre that lies.
_ELONGATION, _FILL, _SHARE, _OFFSET = 0.6, 0.15, 0.4, 0.7


class Bodies:
    """Measures and finds groups in a tile, given (regions, 1 + areas) of `chances`."""

    def __init__(self, segmented: SegmentedTile, chances: NDArray) -> None:
        self.segmented, self.regions, self.chances = segmented, segmented.regions, chances
        self.membership = 1 - chances[:, 0]

    def forms(self, groups: Groups) -> NDArray:
        """Describe groups by size and shape, and by each area's share and distance off centre.

        The columns are scaled so that a difference of 1 is a large one within a class.
        """
        area, centre, major, minor, _ = self.regions.shapes(groups)
        fill = area / (np.pi / 4 * major * minor)
        columns = [np.log(area), np.log(major / minor) / _ELONGATION, fill / _FILL]
        for weights in self.chances.T[1:] * self.regions.area if self.chances.shape[1] > 2 else ():
            sums = groups @ np.c_[weights, self.regions.centre * weights[:, None]]
            offset = np.hypot(*(sums[:, 1:] - centre * sums[:, :1]).T) / (sums[:, 0] + 1)
            columns += [
                np.sqrt(sums[:, 0] / area) / _SHARE,
                offset / np.sqrt(area / np.pi) / _OFFSET,
            ]
        return np.transpose(columns)

    def evidence(self, groups: Groups) -> NDArray:
        """Return the mean membership of each group's pixels."""
        area = self.regions.area
        return groups @ (area * self.membership) / np.maximum(groups @ area, 1)

    def outline_strength(self, groups: Groups) -> NDArray:
        edges = self.regions.along_borders(self.segmented.edges * self.segmented.contrast)
        return around(groups, edges) / np.maximum(around(groups, self.regions.borders), 1)

    def find(self, build: Build) -> Groups:
        """Return the groups that best explain the member regions as objects of this build."""
        regions, (least, usual, _) = self.regions, size_limits(build)
        links, members = self._links(build.gap), self.membership > WEAK
        if build.solid:
            members |= self._holes(members, usual / 2)
        clumps = regions.connect(members, links)
        # Weak regions only join strong ones, and specks are not worth the search.
        strong = np.bincount(clumps, self.membership > STRONG) > 0
        clumps *= (strong & (np.bincount(clumps, regions.area) > least))[clumps]
        clumps = regions.connect(clumps, links)
        if not clumps.any():
            return groups_of(clumps)
        radius = float(np.sqrt(usual / np.pi))
        first, clearness = self._start(build, clumps, radius)
        worth = regions.area * (np.maximum(self.membership, WEAK) - 0.3)

        def fitness(groups: Groups) -> NDArray:
            return groups @ worth * clearness(groups) / np.hypot(1, self._unlikeness(groups, build))

        pieces = groups_of(evolve(regions, first, clumps > 0, fitness, links))
        # Mutations are local, so they can miss that all pieces of a clump are one object.
        wholes, parent = groups_of(clumps), clumps[pieces.indices[pieces.indptr[:-1]]] - 1
        whole = fitness(wholes) >= np.bincount(parent, fitness(pieces), wholes.shape[0])
        # The blur around a tiny object can double its area, and is no second object.
        if (blurred := np.pi * (radius + _BLUR) ** 2) > 2 * usual:
            whole |= wholes @ regions.area < blurred
        # A small piece of a clump is a sliver of its neighbour more often than an object.
        kept = ~whole[parent] & (pieces @ regions.area > max(least, usual / 4))
        return sparse.vstack([wholes[np.flatnonzero(whole)], pieces[np.flatnonzero(kept)]], "csr")

    def _start(self, build: Build, clumps: NDArray, radius: float) -> tuple[NDArray, Fitness]:
        """Return the first generation, and a measure of how clear a group's outline is."""
        regions = self.regions
        first = clumps if build.gap else self._basins(clumps, radius)
        if not _is_round(build):
            faint = self._faint_borders(build)
            return (
                first,
                lambda groups: (
                    1 - around(groups, faint) / np.maximum(around(groups, regions.borders), 1) / 2
                ),
            )
        rings = Rings(self.segmented, radius)
        centres, clear = rings.peaks(clumps[regions.labels] > 0)
        if len(centres):
            apart, nearest = spatial.KDTree(centres).query(regions.centre)
            first = np.where(
                (apart < 1.2 * radius) & (clumps > 0), nearest + first.max() + 1, first
            )

        def clearness(groups: Groups) -> NDArray:
            area, centre, *_ = regions.shapes(groups)
            return 0.15 + np.maximum(rings.support(centre, np.sqrt(area / np.pi)) / clear, 0)

        return first, clearness

    def _unlikeness(self, groups: Groups, build: Build) -> NDArray:
        """Return the distance to the nearest taught form, allowing for what the frame cuts off."""
        forms, on_frame = self.forms(groups), groups @ self.regions.on_frame
        cut = np.log1p(np.minimum(on_frame / self.regions.shapes(groups).major, 1))
        whole = forms.copy()
        whole[:, 0] += cut
        whole[:, 1] = np.maximum(whole[:, 1] - cut / _ELONGATION, 0)
        return np.min([distances(each, build.forms).min(axis=1) for each in (forms, whole)], axis=0)

    def _faint_borders(self, build: Build) -> sparse.csr_array:
        """Return how much of each border lies between members, and shows no edge."""
        strength = (
            self.segmented.edges.astype(float) * self.segmented.contrast / (build.edge + 1e-100)
        )
        borders = self.regions.along_borders(1 / (1 + strength**2)).tocoo()
        inner = np.minimum(self.membership[borders.row], self.membership[borders.col])
        borders.data *= np.clip(inner / STRONG, 0, 1)
        return borders.tocsr()

    def _holes(self, members: NDArray, largest: float) -> NDArray[np.bool_]:
        others = self.regions.connect(~members)
        hole = np.bincount(others, self.regions.area) < largest
        hole[others[self.regions.on_frame > 0]] = False
        return hole[others] & ~members

    def _links(self, gap: float) -> sparse.csr_array:
        """Return which regions count as adjoining."""
        if not gap:
            return self.regions.borders
        tree = spatial.KDTree(self.regions.centre)
        reach = 1.5 * gap + 2 * np.sqrt(self.regions.area.mean())
        near = tree.sparse_distance_matrix(tree, reach, output_type="coo_matrix")
        return self.regions.borders + sparse.csr_array(near)

    def _basins(self, clumps: NDArray, radius: float) -> NDArray:
        """Cut clumps at their necks, and where they are wide at about an object's spacing."""
        inside = clumps[self.regions.labels[::2, ::2]] > 0
        depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 1)
        spacing = max(round(0.35 * radius), 1)
        peaks = feature.peak_local_max(depth, spacing, exclude_border=False, p_norm=2)
        markers = np.zeros(depth.shape, np.int32)
        markers[*peaks.T] = np.arange(1, len(peaks) + 1)
        basins = segmentation.watershed(-depth, markers, mask=inside, compactness=0.01)
        rows, columns = (self.regions.centre // 2).astype(int).T
        return (basins[rows, columns] + 1) * (clumps > 0)


def size_limits(build: Build) -> tuple[float, float, float]:
    """Return the least, the usual and the greatest area. A few examples understate the range."""
    small, usual, large = np.exp(np.quantile(build.forms[:, 0], (0.15, 0.5, 0.85))).tolist()
    return min(usual / 6, small / 3), usual, max(usual * 6, large * 3)


def _is_round(build: Build) -> bool:
    elongation, fill = np.median(build.forms[:, 1:3], axis=0) * (_ELONGATION, _FILL)
    return bool(elongation < np.log(1.35) and fill > 0.9 and not build.gap)
