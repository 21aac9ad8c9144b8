"""Turning what was learned into labels, for any window of any plane, each computed on its own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..features.cache import Memo
from ..features.colour_codes import ColourCodes
from ..features.compiled import Floats
from ..features.grid import CELL, Plane, Tile, grown, relative
from ..features.models.base import PIXEL
from ..features.smoothing import smooth_within_regions
from ..features.store import FeatureStore
from ..features.windows import by_cell, by_tile, on_pixels
from ..images.pixel_set import Window
from ..parallel import parallel_map
from . import novelty
from .classifier import Classifier
from .confidence import chance
from .kernel_cache import KernelCache
from .shades import cell_means
from .upsampling import Field

COVERS, UNLIKE = "covers", "unlike every example"
COVER_BONUS = np.float32(0.03)
"""Covers settle close votes. Letting them overrule the vote makes labels worse."""
REACHES = (1, 2)
SCORE_BYTES = 96 << 20
BAND = 1 << 18
"""Pixels that one thread decides at a time."""

Layers = Callable[[Tile, Window], Floats]
"""Gives (layers, rows, columns) for some of a tile's cells."""


class Predictor:
    """Answers on a grid of ascending working pixels, `ys` by `xs`.

    Labels are referred to by their position in `labeller.values`. In a `Field`, layer 0 is "no
    label" and the labels follow.
    """

    def __init__(self, index: FeatureStore, labeller: Classifier) -> None:
        self.index, self.labeller, self.society = index, labeller, labeller.society
        self._all = np.arange(len(labeller.values))
        self._memo = Memo(SCORE_BYTES)

    def labels(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
        """Return the value of the strongest label, or 0."""
        return self._winners(plane, ys, xs, self._all)

    def mask(self, value: int, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
        """Return where a label beats the labels that exclude it; under "covers" none does."""
        among, contests = np.equal(self.labeller.values, value), self.labeller.vote.contests
        if not among.any():
            return np.zeros((len(ys), len(xs)), bool)
        if self.labeller.spread != "covers":
            among = contests == contests[among]
        return self._winners(plane, ys, xs, np.flatnonzero(among)) == value

    def scores(self, tile: Tile, ys: NDArray, xs: NDArray) -> Floats:
        """Return (ys, xs, labels) for pixels of one tile."""
        return self._field(tile, ys, xs, self._all).values(*_inside(tile, ys, xs))[..., 1:]

    def confidence(self, plane: Plane, ys: NDArray, xs: NDArray) -> Floats:
        """Return the chance that the strongest label is right."""
        vote = self.labeller.vote

        def judge(tile: Tile, ys: NDArray, xs: NDArray) -> Floats:
            field = self._field(tile, ys, xs, self._all)

            def band(ys: NDArray, xs: NDArray) -> Floats:
                scores = field.values(ys, xs)[..., 1:]
                given = scores.argmax(axis=2)
                if self.labeller.spread == "covers":
                    best, (rows, columns) = self.reach(tile)[0].argmax(axis=0), tile.core
                    size = self.society.recipe.patch_size
                    given = on_pixels(tile, best, size, ys + rows.start, xs + columns.start)
                return chance(scores, given, vote.contests, vote.curves)

            return _in_bands(band, tile, ys, xs)

        return by_tile(plane, ys, xs, np.float32, judge)

    def terms(self, tile: Tile, ys: NDArray, xs: NDArray, label: int) -> dict[str, float]:
        """Split one label's score at one pixel into its terms."""
        vote, society = self.labeller.vote, self.society

        def cell_terms(other: Tile, part: Window) -> Floats:
            cells = np.arange(np.prod(other.shape(CELL))).reshape(other.shape(CELL))[part]
            points = society.points(society.describe(self.index, other), cells.ravel())
            terms = [
                vote.coefficients[:, label] @ k for _, k in society.kernels(vote.points, points)
            ]
            terms.append(self._bonus(other)[label, cells.ravel()])
            return np.reshape(terms, (-1, *cells.shape))

        ring = _ring(tile, ys, xs)
        unlike = self._penalty(tile.plane, ring)[vote.contests[[label]]]
        shades = by_cell(tile.plane, ring, lambda t, part: self._shades(t)[([label], *part)])
        cells = np.concatenate([self._smoothed(tile.plane, ring, cell_terms), unlike, -shades])
        by_code = np.zeros((len(self.labeller.by_code), len(cells)), np.float32)
        by_code[:, -1] = self.labeller.by_code[:, label]
        terms = self._onto_pixels(tile, ys, xs, cells, by_code).values(*_inside(tile, ys, xs))
        names = [*(member.name for member in society.members), COVERS, UNLIKE]
        names += [PIXEL.name] if society.pixel_weight else []
        return dict(zip(names, terms[0, 0].tolist(), strict=False))

    def reach(self, tile: Tile) -> tuple[Floats, NDArray[np.int8]]:
        """Return `Classifier.reach` for a tile's patches."""
        return self._memo.get(
            (tile, COVERS), lambda: self.labeller.reach(self.society.patches(self.index, tile))
        )

    def _winners(self, plane: Plane, ys: NDArray, xs: NDArray, among: NDArray) -> NDArray:
        values = np.array([0, *np.take(self.labeller.values, among)])
        values = values.astype(np.min_scalar_type(values.max()))

        def decide(tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
            if self.labeller.spread == "covers":
                best = np.insert(self.reach(tile)[0][among], 0, 0, axis=0).argmax(axis=0)
                return on_pixels(tile, values[best], self.society.recipe.patch_size, ys, xs)
            return _in_bands(self._field(tile, ys, xs, among).decider(values), tile, ys, xs)

        return by_tile(plane, ys, xs, values.dtype, decide)

    def _field(self, tile: Tile, ys: NDArray, xs: NDArray, among: NDArray) -> Field:
        plane, ring, contests = tile.plane, _ring(tile, ys, xs), self.labeller.vote.contests[among]
        cells = np.zeros((1 + len(among), *(axis.stop - axis.start for axis in ring)), np.float32)
        cells[1:] = self._smoothed(plane, ring, lambda t, part: self._tally(t)[0][(among, *part)])
        cells[1:] += self._penalty(plane, ring)[contests]
        if self.labeller.shades.any():
            cells[1:] -= by_cell(plane, ring, lambda t, part: self._shades(t)[(among, *part)])
        if self.labeller.spread == "everything" and not contests.all():
            cells[0] = -1e3
        by_code = np.insert(self.labeller.by_code[:, among], 0, 0, axis=1)
        return self._onto_pixels(tile, ys, xs, cells, by_code)

    def _tally(self, tile: Tile) -> tuple[Floats, Floats]:
        """Return a tile's cell scores by label, and its likeness to each contest's positives."""

        def tally() -> tuple[Floats, Floats]:
            key, shape = (self.society, tile, KernelCache), tile.shape(CELL)
            columns = self.index.derived.get(key, lambda: KernelCache(shape[0] * shape[1]))
            described = self.society.describe(self.index, tile)
            scores, nearest = columns.tally(self.society, described, self.labeller.vote)
            self.index.derived.reweigh(key)
            return (scores + self._bonus(tile)).reshape(-1, *shape), nearest.reshape(-1, *shape)

        return self._memo.get(tile, tally)

    def _shades(self, tile: Tile) -> Floats:
        def average() -> Floats:
            codes = self.index.detail(tile, self.society.recipe.scaling, self.society.guide).codes
            return cell_means(codes, self.labeller.shades).reshape(-1, *tile.shape(CELL))

        return self._memo.get((tile, PIXEL.name), average)

    def _bonus(self, tile: Tile) -> Floats:
        patches = tile.elements(self.society.recipe.patch_size, *tile.centres(CELL))
        return (COVER_BONUS * (self.reach(tile)[0] > 0)).take(patches, axis=1)

    def _penalty(self, plane: Plane, cells: Window) -> Floats:
        """Return, by contest, what a window of cells loses for being unlike every example."""

        def nearest(tile: Tile, part: Window) -> Floats:
            return self._tally(tile)[1][(..., *part)]

        # A cell on an edge is like nothing, so the plain mean around it may speak for it.
        here = self._smoothed(plane, cells, nearest)
        here = np.maximum(here, self._smoothed(plane, cells, nearest, (1,), across_edges=True))
        around = self._smoothed(plane, cells, nearest, novelty.REACHES, across_edges=True)
        penalty = novelty.penalty(self.labeller.vote.thresholds, here, around)
        if self.labeller.spread == "everything":
            penalty[0] = 0
        return penalty

    def _smoothed(
        self,
        plane: Plane,
        cells: Window,
        layers: Layers,
        reaches: tuple[int, ...] = REACHES,
        *,
        across_edges: bool = False,
    ) -> Floats:
        """Smooth layers over a window of cells, drawing on the cells and tiles around it."""

        def affinity(tile: Tile, part: Window) -> Floats:
            return self.society.describe(self.index, tile).affinity[(..., *part)]

        around = grown(cells, sum(reaches), plane.shape(CELL))
        values = by_cell(plane, around, layers)
        guide = values[:0] if across_edges else by_cell(plane, around, affinity)
        return smooth_within_regions(values, guide, reaches)[(..., *relative(cells, around))]

    def _onto_pixels(
        self, tile: Tile, ys: NDArray, xs: NDArray, cells: Floats, by_code: Floats
    ) -> Field:
        def detail(other: Tile) -> ColourCodes:
            return self.index.detail(other, self.society.recipe.scaling, self.society.guide)

        ring, under = _ring(tile, ys, xs), _under(ys, xs)
        looks = by_cell(tile.plane, ring, lambda other, part: detail(other).looks[(..., *part)])
        # At the plane's edge there is no cell beyond, so the last one is repeated.
        rows, columns = (
            np.arange(inner.start - 1, inner.stop + 1).clip(outer.start, outer.stop - 1)
            - outer.start
            for inner, outer in zip(under, ring, strict=True)
        )
        scores, looks = (
            np.ascontiguousarray(each.take(rows, axis=1).take(columns, axis=2).transpose(1, 2, 0))
            for each in (cells, looks)
        )
        top, left = (u.start * CELL - core.start for u, core in zip(under, tile.core, strict=True))
        return Field(scores, looks, np.ascontiguousarray(by_code), detail(tile).codes, (top, left))


def _under(ys: NDArray, xs: NDArray) -> Window:
    rows, columns = (slice(int(axis[0]) // CELL, int(axis[-1]) // CELL + 1) for axis in (ys, xs))
    return rows, columns


def _ring(tile: Tile, ys: NDArray, xs: NDArray) -> Window:
    """Return the cells under a grid of pixels, and one more all round."""
    return grown(_under(ys, xs), 1, tile.plane.shape(CELL))


def _inside(tile: Tile, ys: NDArray, xs: NDArray) -> tuple[NDArray, NDArray]:
    return ys - tile.core[0].start, xs - tile.core[1].start


def _in_bands(
    compute: Callable[[NDArray, NDArray], NDArray], tile: Tile, ys: NDArray, xs: NDArray
) -> NDArray:
    ys, xs = _inside(tile, ys, xs)
    bands = np.array_split(ys, 1 + (len(ys) * len(xs) - 1) // BAND)
    return np.concatenate(parallel_map(lambda band: compute(band, xs), bands))
