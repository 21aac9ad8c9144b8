"""Turning what was learned into labels, for any window of any plane, each computed on its own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..images.pixel_set import Window
from ..parallel import spread
from .cache import Memo
from .columns import Columns
from .compiled import Floats
from .confidence import chance
from .detail import Detail
from .edges import Field
from .grid import CELL, Plane, Tile, grown
from .index import Index
from .labeller import Labeller
from .models.base import PIXEL
from .smoothing import smooth_within_regions
from .windows import by_cell, by_tile, on_pixels

COVERS, UNLIKE = "covers", "unlike every example"
COVER_BONUS = 0.03
UNLIKE_SLOPE, UNLIKE_MOST = 30.0, 1.5
REACHES = (1, 2)
SCORE_BYTES = 96 << 20
BAND = 1 << 18
"""Pixels that one thread decides at a time."""


class Painter:
    """Coordinates here are ascending working pixels; layer 0 is "no label", then come the labels."""

    def __init__(self, index: Index, labeller: Labeller) -> None:
        self.index, self.labeller, self.society = index, labeller, labeller.society
        self._memo = Memo(SCORE_BYTES)

    def labels(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
        """Return the value of the strongest label on a grid of pixels, or 0."""
        return self._winners(plane, ys, xs, np.arange(len(self.labeller.values)))

    def mask(self, value: int, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
        """Return where a label beats the labels that exclude it; under "covers" none does."""
        values, contests = np.array(self.labeller.values), self.labeller.vote.contests
        among = values == value
        if not among.any():
            return np.zeros((len(ys), len(xs)), bool)
        if self.labeller.spread != "covers":
            among = contests == contests[among]
        return self._winners(plane, ys, xs, np.flatnonzero(among)) == value

    def confidence(self, plane: Plane, ys: NDArray, xs: NDArray) -> Floats:
        """Return the chance that the strongest label is right."""

        def estimate(tile: Tile, ys: NDArray, xs: NDArray) -> Floats:
            field = self._field(tile, ys, xs, np.arange(len(self.labeller.values)))
            ys, xs = _inside(tile, ys, xs)
            return np.concatenate(
                spread(lambda band: chance(field.values(band, xs)), _bands(ys, xs))
            )

        return by_tile(plane, ys, xs, np.float32, estimate)

    def _winners(self, plane: Plane, ys: NDArray, xs: NDArray, among: NDArray) -> NDArray:
        values = np.array([0, *np.take(self.labeller.values, among)])
        values = values.astype(np.min_scalar_type(values.max()))

        def decide(tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
            if self.labeller.spread == "covers":
                best = np.insert(self.reach(tile)[0][among], 0, 0, axis=0).argmax(axis=0)
                return on_pixels(tile, values[best], self.society.recipe.patch_size, ys, xs)
            field = self._field(tile, ys, xs, among)
            ys, xs = _inside(tile, ys, xs)
            field.winners(values, ys[:0], xs)  # settles the contenders before threads share them
            return np.concatenate(
                spread(lambda band: field.winners(values, band, xs), _bands(ys, xs))
            )

        return by_tile(plane, ys, xs, values.dtype, decide)

    def scores(self, tile: Tile, ys: NDArray, xs: NDArray) -> Floats:
        """Return (ys, xs, layers) for pixels of one tile."""
        return self._field(tile, ys, xs, np.arange(len(self.labeller.values))).values(
            *_inside(tile, ys, xs)
        )

    def terms(self, tile: Tile, y: int, x: int, label: int) -> dict[str, float]:
        """Split one label's score at one pixel into its terms."""
        vote, society = self.labeller.vote, self.society

        def cell_terms(other: Tile, part: Window) -> Floats:
            described = society.describe(self.index, other)
            cells = np.arange(described.affinity[0].size).reshape(other.shape(CELL))[part]
            kernels = society.kernels(vote.points, society.points(described, cells.ravel()))
            layers = [vote.coefficients[:, label] @ kernel for _, kernel in kernels]
            layers += [term[label, cells.ravel()] for term in self._cell_terms(other)[1:]]
            return np.reshape(layers, (-1, *cells.shape))

        names = [*(member.name for member in society.members), COVERS, UNLIKE]
        ys, xs = np.array([y]), np.array([x])
        field = self._smoothed(tile, ys, xs, cell_terms, np.zeros((1, len(names)), np.float32))
        by_code = np.zeros((len(self.labeller.by_code), len(names)), np.float32)
        field = Field(field.scores, field.looks, by_code, field.codes, field.corner)
        inside = _inside(tile, ys, xs)
        terms = dict(zip(names, field.values(*inside)[0, 0].tolist(), strict=True))
        if society.pixel_weight:
            terms[PIXEL.name] = float(self.labeller.by_code[field.codes[inside][0], label])
        return terms

    def reach(self, tile: Tile) -> tuple[Floats, NDArray[np.int8]]:
        """Return `Labeller.reach` for a tile's patches."""
        return self._memo.get(
            (tile, COVERS), lambda: self.labeller.reach(self.society.patches(self.index, tile))
        )

    def _cell_terms(self, tile: Tile) -> tuple[Floats, Floats, Floats]:
        """Return the vote, the covers' bonus and the penalty for being unlike, as (labels, cells)."""
        society, vote = self.society, self.labeller.vote
        described, key = society.describe(self.index, tile), (society, tile, Columns)
        columns = self.index.derived.get(key, lambda: Columns(described.affinity[0].size))
        scores, nearest = columns.tally(society, described, vote)
        self.index.derived.reweigh(key)
        patches = tile.elements(society.recipe.patch_size, *tile.centres(CELL))
        bonus = (np.float32(COVER_BONUS) * (self.reach(tile)[0] > 0)).take(patches, axis=1)
        short = (vote.thresholds[:, None] - nearest) * np.float32(UNLIKE_SLOPE)
        penalty = -np.clip(short, 0, UNLIKE_MOST if self.labeller.spread == "similar" else 0)
        return scores, bonus, penalty[vote.contests]

    def _field(self, tile: Tile, ys: NDArray, xs: NDArray, among: NDArray) -> Field:
        def total(other: Tile) -> Floats:
            scores, bonus, penalty = self._cell_terms(other)
            return (scores + bonus + penalty).reshape(-1, *other.shape(CELL))

        def cell_scores(other: Tile, part: Window) -> Floats:
            return self._memo.get(other, lambda: total(other))[(among, *part)]

        field = self._smoothed(tile, ys, xs, cell_scores, self.labeller.by_code[:, among])
        none = -1e3 if self.labeller.spread == "everything" else 0
        scores = np.insert(field.scores, 0, none, axis=2)
        return Field(
            scores, field.looks, np.insert(field.by_code, 0, 0, axis=1), field.codes, field.corner
        )

    def _smoothed(
        self,
        tile: Tile,
        ys: NDArray,
        xs: NDArray,
        layers: Callable[[Tile, Window], Floats],
        by_code: Floats,
    ) -> Field:
        """Gather the cells around some pixels of a tile, from its neighbours too, and smooth them."""
        plane, society = tile.plane, self.society
        under = (slice(ys[0] // CELL, ys[-1] // CELL + 1), slice(xs[0] // CELL, xs[-1] // CELL + 1))
        ring = grown(under, 1, plane.shape(CELL))
        around = grown(ring, sum(REACHES), plane.shape(CELL))

        def detail(other: Tile) -> Detail:
            return self.index.detail(other, society.recipe.scaling, society.guide)

        scores = by_cell(plane, around, layers)
        affinity = by_cell(
            plane, around, lambda t, part: society.describe(self.index, t).affinity[(..., *part)]
        )
        scores = smooth_within_regions(scores, affinity, REACHES)
        looks = by_cell(plane, ring, lambda other, part: detail(other).looks[(..., *part)])
        # At the plane's edge, the ring repeats the last cells.
        rows, columns = (
            np.arange(u.start - 1, u.stop + 1).clip(r.start, r.stop - 1)
            for u, r in zip(under, ring, strict=True)
        )

        def ringed(cells: Floats, window: Window) -> Floats:
            cells = cells.take(rows - window[0].start, axis=1).take(
                columns - window[1].start, axis=2
            )
            return np.ascontiguousarray(cells.transpose(1, 2, 0))

        top, left = (
            int(cells.start * CELL - core.start)
            for cells, core in zip(under, tile.core, strict=True)
        )
        return Field(
            ringed(scores, around),
            ringed(looks, ring),
            np.ascontiguousarray(by_code),
            detail(tile).codes,
            (top, left),
        )


def _inside(tile: Tile, ys: NDArray, xs: NDArray) -> tuple[NDArray, NDArray]:
    return ys - tile.core[0].start, xs - tile.core[1].start


def _bands(ys: NDArray, xs: NDArray) -> list[NDArray]:
    return np.array_split(ys, 1 + (len(ys) * len(xs) - 1) // BAND)
