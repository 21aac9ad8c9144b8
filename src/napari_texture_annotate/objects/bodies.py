"""Grouping regions into the bodies of whole objects, and telling touching ones apart."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse, spatial
from skimage import feature, segmentation

from .apprentice import Build
from .classifiers import distances
from .evolution import evolve
from .field import Field
from .regions import Groups, around, groups_of

STRONG = 0.6
WEAK = 0.4
"""The least memberships of strong and weak regions, either side of an even chance."""
SIZE_RANGE = 4.0
"""How many times smaller or larger than any example an object may be."""
import os

P = dict(ts=1.0, te=0.6, tf=0.15, tp=0.4, cl=1.0, base=0.3, md=0.7, cut=0.0, pw=1.0, drop=1.0)
P.update(eval(os.environ.get("P", "{}")))


class Bodies:
    """Measures and finds groups in a field, given (regions, 1 + areas) of `chances`."""

    def __init__(self, field: Field, chances: NDArray) -> None:
        self.field, self.regions, self.chances = field, field.regions, chances
        self.membership = 1 - chances[:, 0]

    def forms(self, groups: Groups) -> NDArray:
        """Describe groups by size and shape, and by each area's share and distance off centre.

        The columns are scaled so that a difference of 1 is a large one within a class.
        """
        area, centre, major, minor, _ = self.regions.shapes(groups)
        fill = area / (np.pi / 4 * major * minor)
        columns = [np.log(area) / P["ts"], np.log(major / minor) / P["te"], fill / P["tf"]]
        for weights in self.chances.T[1:] * self.regions.area if self.chances.shape[1] > 2 else ():
            sums = groups @ (np.c_[np.ones(len(weights)), self.regions.centre] * weights[:, None])
            offset = np.hypot(*(sums[:, 1:] - centre * sums[:, :1]).T) / (sums[:, 0] + 1)
            columns += [np.sqrt(sums[:, 0] / area) / P["tp"], offset / np.sqrt(area / np.pi) / 0.7]
        return np.transpose(columns)

    def evidence(self, groups: Groups) -> NDArray:
        """Return the mean membership of each group's pixels."""
        area = self.regions.area
        return groups @ (area * self.membership) / np.maximum(groups @ area, 1)

    def outline_strength(self, groups: Groups) -> NDArray:
        lengths = np.maximum(around(groups, self.regions.borders), 1)
        return around(groups, self._edges) / lengths * self.field.contrast

    def find(self, build: Build) -> Groups:
        """Return the groups that best explain the member regions as objects of this build."""
        regions, sizes = self.regions, areas_of(build)
        radius = float(np.sqrt(np.median(sizes) / np.pi))
        members = self.membership > WEAK
        if build.solid:
            members |= self._holes(members, np.median(sizes) / 2)
        clumps = regions.connect(members, self._links(build.gap))
        # Weak regions only join strong ones, and specks are not worth the search.
        strong = np.bincount(clumps, self.membership > STRONG) > 0
        large = np.bincount(clumps, regions.area) > sizes.min() / SIZE_RANGE
        clumps *= (strong & large)[clumps]
        worth = regions.area * (np.maximum(self.membership, WEAK) - P["base"])
        weakness = self._weakness(build)

        def fitness(groups: Groups) -> NDArray:
            unlike = distances(self.forms(groups), build.forms).min(axis=1)
            open_share = around(groups, weakness) / np.maximum(around(groups, regions.borders), 1)
            return groups @ worth * (1 - P["cl"] * open_share) / (1 + unlike**2) ** P["pw"]

        links = self._links(build.gap)
        owners = evolve(
            regions, self._basins(clumps, radius, build.gap), clumps > 0, fitness, links
        )
        # Mutations are local, so they can miss that all pieces of a clump are one object.
        pieces = groups_of(owners)
        parent = clumps[pieces.indices[pieces.indptr[:-1]]]
        apart = np.bincount(parent, fitness(pieces), clumps.max() + 1)
        whole = np.r_[0, fitness(groups_of(clumps))] >= apart
        owners = np.where(whole[clumps], clumps, (owners + clumps.max()) * (owners > 0))
        found = groups_of(owners)
        return found[np.flatnonzero(found @ regions.area > sizes.min() / SIZE_RANGE)]

    @cached_property
    def _edges(self) -> sparse.csr_array:
        return self.regions.along_borders(self.field.edges)

    def _weakness(self, build: Build) -> sparse.csr_array:
        """Return how much of each border shows neither an edge nor a step in membership."""
        field, weakness = self.field, self.regions.along_borders
        faint = 1 / (1 + (field.edges * field.contrast / (build.edge + 1e-30)) ** 2)
        borders = weakness(faint).tocoo()
        step = np.abs(self.membership[borders.row] - self.membership[borders.col])
        inner = np.minimum(self.membership[borders.row], self.membership[borders.col])
        borders.data *= np.clip(inner / STRONG, 0, 1) ** P["drop"]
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
        near = tree.sparse_distance_matrix(tree, 1.5 * gap + 2 * np.sqrt(self.regions.area.mean()))
        return self.regions.borders + sparse.csr_array(near)

    def _basins(self, clumps: NDArray, radius: float, gap: float) -> NDArray:
        """Cut clumps at their necks, and where they are wide at about an object's spacing."""
        if gap or not clumps.any():
            return clumps
        inside = clumps[self.regions.labels[::2, ::2]] > 0
        depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 1)
        spacing = max(round(radius * P["md"] / 2), 1)
        peaks = feature.peak_local_max(depth, spacing, exclude_border=False, p_norm=2)
        markers = np.zeros(depth.shape, np.int32)
        markers[*peaks.T] = np.arange(1, len(peaks) + 1)
        basins = segmentation.watershed(-depth, markers, mask=inside, compactness=0.01)
        rows, columns = (self.regions.centre // 2).astype(int).T
        return (basins[rows, columns] + 1) * (clumps > 0)


def areas_of(build: Build) -> NDArray:
    return np.exp(build.forms[:, 0] * P["ts"])
