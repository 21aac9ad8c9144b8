"""Turning what was learned into labels, for any window of any plane, each computed on its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.cache import Memo
from ..features.grid import Box, Plane, Tile, grown, length, relative
from ..features.models import PIXEL
from ..features.smoothing import smooth_within_regions
from ..features.store import FeatureStore
from ..features.windows import by_cell, by_tile, runs_of
from ..parallel import parallel_map
from .classifier import Classifier
from .contest import Contest
from .kernel_cache import KernelCache
from .pixel_model import PixelModel
from .pixel_scores import ScoreField, aligned
from .uncertainty import FIRM, NEAR_REACHES, WIDE_REACHES

CORRECTIONS = "your corrections"
REACHES = (1, 2)
"""The vote is smoothed over neighbours this many cells away."""
SCORE_BYTES = 96 << 20
BAND = 128
"""Rows that one thread decides at a time."""

Layers = Callable[[Tile], Floats]
"""Gives (layers, *cells) for a tile."""


class Predictor:
    """Answers on a mesh of ascending working pixels, `ys` by `xs`."""

    def __init__(self, store: FeatureStore, classifier: Classifier) -> None:
        self.store, self.classifier, self.society = store, classifier, classifier.society
        self._memo = Memo(SCORE_BYTES)
        self._dtype = np.min_scalar_type(max(classifier.values))

    def labels(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
        """Return the value of the strongest label, or 0."""
        return by_tile(plane, (ys, xs), self._dtype, self._labels)

    def among_rivals(self, value: int, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
        """Return the strongest of a label and those that exclude it, or 0. Covers exclude none."""

        def decide(tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
            if self.classifier.covers:
                strength = self.reach(tile)[0][self.classifier.values.index(value)]
                return self._on_pixels(tile, (strength > 0) * value, ys, xs)
            return self.winners(self.classifier.contest_of(value), tile, ys, xs)

        return by_tile(plane, (ys, xs), self._dtype, decide)

    def confidence(self, labels: NDArray, plane: Plane, ys: NDArray, xs: NDArray) -> Floats:
        """Return the chance that each of some `labels` on the mesh is right."""

        def judge(tile: Tile, rows: NDArray, columns: NDArray) -> Floats:
            top, left = ys.searchsorted(rows[0]), xs.searchsorted(columns[0])
            own = labels[top : top + len(rows), left : left + len(columns)]
            out = np.zeros(own.shape, np.float32)
            for contest in self.classifier.contests:
                chances = self.chances(contest, tile, rows, columns)
                for value, chance in zip(contest.values, chances, strict=True):
                    np.copyto(out, chance, where=own == value)
            return out

        return by_tile(plane, (ys, xs), np.float32, judge)

    def log_odds(self, contest: Contest, tile: Tile, ys: NDArray, xs: NDArray) -> Floats:
        """Return (labels, ys, xs): log-odds between a contest's labels, or of a lone one."""
        field = self._field(contest, tile, ys, xs, self._lift(contest) * (len(contest.values) == 1))
        values = _in_bands(field.values, tile, ys, xs)
        # What rivals have in common cancels between them, and would only cost precision.
        none = np.maximum(-values[-1], 0) if len(contest.values) == 1 else 0
        return (values[:-1] - none) * np.float32(contest.uncertainty.trust)

    def chances(self, contest: Contest, tile: Tile, ys: NDArray, xs: NDArray) -> Floats:
        """Return (labels, ys, xs): the chance of each of a contest's labels, in one tile."""
        field = self._field(contest, tile, ys, xs)

        def band(ys: NDArray, xs: NDArray) -> Floats:
            values = field.values(ys, xs)
            return contest.uncertainty.chances(values[:-1], values[-1])

        return _in_bands(band, tile, ys, xs)

    def scores(self, contest: Contest, tile: Tile, ys: NDArray, xs: NDArray) -> Floats:
        """Return (labels + 1, ys, xs): the labels' scores, and then `Uncertainty.margin`."""
        return _in_bands(self._field(contest, tile, ys, xs).values, tile, ys, xs)

    def terms(
        self, value: int, models: Sequence[str], tile: Tile, ys: NDArray, xs: NDArray
    ) -> dict[str, Floats]:
        """Return what some models and the corrections add to a label's lead, each as (ys, xs).

        The lead is over the mean of its rivals, and is the sum of these terms for all models.
        """
        contest, society = self.classifier.contest_of(value), self.society
        members = [member for member in society.members if member.name in models]
        contrast = contest.contrast(value)
        coefficients = contest.vote.coefficients @ contrast * np.float32(contest.vote_weight)
        ring = self._ring(tile, ys, xs)
        around = grown(ring, sum(REACHES), tile.plane.grid.count(tile.cell))

        def votes(other: Tile) -> Floats:
            cells = other.places(other.cell) // other.cell
            inside = (
                (cells >= [a.start for a in around]) & (cells < [a.stop for a in around])
            ).all(1)
            points = society.points_at(self.store, other, other.places(other.cell)[inside])
            terms = np.zeros((len(members), len(cells)), np.float32)
            for term, member in zip(terms, members, strict=True):
                term[inside] = coefficients @ society.member_likeness(
                    member, contest.vote.points, points
                )
            return terms.reshape(len(terms), *other.shape(other.cell))

        def layers(plane: Plane) -> Floats:
            corrections = by_cell(plane, ring, lambda other: self._sums(contest, other)[1])
            for_pixels = np.zeros((1, *map(length, ring)), np.float32)
            mended = np.tensordot(contrast, corrections, 1)[None]
            return np.concatenate([for_pixels, mended, self._smoothed(plane, ring, votes, REACHES)])

        cells = _between_planes(tile.plane, layers)
        field = self._enlarged(cells, contest.pixel_model.mixed(contrast), tile, ys, xs)
        names = [PIXEL, CORRECTIONS, *(member.name for member in members)]
        terms = dict(zip(names, _in_bands(field.values, tile, ys, xs), strict=True))
        return {name: terms[name] for name in (*models, CORRECTIONS)}

    def reach(self, tile: Tile) -> tuple[Floats, NDArray[np.int8]]:
        """Return `CoverModel.reach` for a tile's patches."""
        covers = self.classifier.covers
        assert covers
        return self._memo.get(
            tile, lambda: covers.reach(covers.clustering.patches(self.store, self.society, tile))
        )

    def _labels(self, tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
        classifier = self.classifier
        if classifier.covers:
            best = np.insert(self.reach(tile)[0], 0, 0, axis=0).argmax(axis=0)
            return self._on_pixels(tile, np.array([0, *classifier.values])[best], ys, xs)
        if len(classifier.contests) == 1:
            return self.winners(classifier.contests[0], tile, ys, xs)
        out, best = np.zeros((len(ys), len(xs)), self._dtype), np.full((len(ys), len(xs)), -np.inf)
        for contest in classifier.contests:
            winners = self.winners(contest, tile, ys, xs)
            strongest = self.scores(contest, tile, ys, xs)[:-1].max(axis=0)
            ahead = (winners > 0) & (strongest > best)
            out[ahead], best[ahead] = winners[ahead], strongest[ahead]
        return out

    def winners(self, contest: Contest, tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
        """Return the value of a contest's strongest label, or 0, in one tile."""
        field = self._field(contest, tile, ys, xs, self._lift(contest))
        values = np.array([0, *contest.values], self._dtype)
        return _in_bands(lambda ys, xs: field.winners(ys, xs, values), tile, ys, xs)

    def _lift(self, contest: Contest) -> float:
        """Return what is added to a contest's scores, so that it leaves no pixel out if it must."""
        return 2 * FIRM * (self.classifier.fills and contest is self.classifier.contests[0])

    def _field(
        self, contest: Contest, tile: Tile, ys: NDArray, xs: NDArray, lift: float = 0
    ) -> ScoreField:
        ring = self._ring(tile, ys, xs)
        key = (contest.values, *((axis.start, axis.stop) for axis in ring))

        def kept(plane: Plane) -> Floats:
            return self._memo.get((plane, key), lambda: self._cells(contest, plane, ring))

        cells = _between_planes(tile.plane, kept)
        cells[:-1] += np.float32(lift)
        return self._enlarged(cells, contest.pixel_model, tile, ys, xs)

    def _cells(self, contest: Contest, plane: Plane, ring: Box) -> Floats:
        """Return the corrected vote of a box of cells, and then their `Uncertainty.margin`."""

        def votes(other: Tile) -> Floats:
            return self._sums(contest, other)[0]

        cells = self._smoothed(plane, ring, votes, REACHES)
        cells[:-1] += by_cell(plane, ring, lambda other: self._sums(contest, other)[1])
        near, around = (
            self._smoothed(plane, ring, lambda t: votes(t)[-1:], reaches, across_edges=True)[0]
            for reaches in (NEAR_REACHES, WIDE_REACHES)
        )
        # A cell on an edge is like nothing, so the plain mean of its neighbours may speak for it.
        cells[-1] = contest.uncertainty.margin(np.maximum(cells[-1], near), around)
        return cells

    def _sums(self, contest: Contest, tile: Tile) -> tuple[Floats, Floats]:
        """Return a tile's votes with its likeness to the nearest positive, and its corrections."""

        def add_up() -> tuple[Floats, Floats]:
            store, society, shape = self.store, self.society, tile.shape(tile.cell)
            key = (society, tile, contest is self.classifier.contests[0] or contest.values)
            cache = store.derived.get(key, lambda: KernelCache(int(np.prod(shape))))
            cells = society.tile_points(store, tile)
            rows = cache.rows(
                contest.points,
                contest.identities,
                lambda new: society.likeness_of_cells(new, cells),
            )
            store.derived.reweigh(key)
            count, corrections = len(contest.vote.points), contest.corrections
            weighted = contest.vote.coefficients * np.float32(contest.vote_weight)
            votes = [rows[:count].weighted_sums(weighted), rows[contest.positives].nearest()]
            mends = rows[count:].weighted_sums(corrections.coefficients, corrections.floors)
            return np.vstack(votes).reshape(-1, *shape), mends.reshape(-1, *shape)

        return self._memo.get((tile, contest.values), add_up)

    def _smoothed(
        self,
        plane: Plane,
        cells: Box,
        layers: Layers,
        reaches: tuple[int, ...],
        *,
        across_edges: bool = False,
    ) -> Floats:
        """Smooth layers over a box of cells, drawing on the cells and tiles around it."""
        around = grown(cells, sum(reaches), plane.grid.count(plane.grid.cell))
        values = by_cell(plane, around, layers)
        guide = values[:0]
        if not across_edges:
            guide = by_cell(
                plane, around, lambda t: self.society.tile_points(self.store, t).affinity
            )
        return smooth_within_regions(values, guide, reaches)[:, *relative(cells, around)]

    def _ring(self, tile: Tile, ys: NDArray, xs: NDArray) -> Box:
        """Return the cells that a mesh's scores are enlarged from, as far as the plane has them."""
        grid = tile.plane.grid
        return grown(grid.covering(aligned(ys, xs), grid.cell), 1, grid.count(grid.cell))

    def _enlarged(
        self, cells: Floats, model: PixelModel, tile: Tile, ys: NDArray, xs: NDArray
    ) -> ScoreField:
        box, ring = aligned(ys, xs), self._ring(tile, ys, xs)
        # At the plane's edge there is no cell beyond, so the last one is repeated.
        missing = [
            (have.start - want.start + 1, want.stop + 1 - have.stop)
            for want, have in zip(tile.plane.grid.covering(box, tile.cell), ring, strict=True)
        ]
        normalisation = self.society.recipe.normalisation
        features = self.store.pixel_features(tile, normalisation) if model else None
        colours, looks = None, np.zeros((4, *cells.shape[1:]), np.float32)
        if self.society.guide:
            colours, looks = (
                self._colours(tile)[0],
                by_cell(tile.plane, ring, lambda t: self._colours(t)[1]),
            )
        cells, looks = (np.pad(each, [(0, 0), *missing], "edge") for each in (cells, looks))
        return ScoreField.of(relative(box, tile.core), cells, looks, colours, model, features)

    def _colours(self, tile: Tile) -> tuple[Floats, Floats]:
        guide, normalisation = self.society.guide, self.society.recipe.normalisation
        return self.store.derived.get(
            (guide, tile), lambda: guide.colours(self.store.pixel_features(tile, normalisation))
        )

    def _on_pixels(self, tile: Tile, by_patch: NDArray, ys: NDArray, xs: NDArray) -> NDArray:
        patches = tile.elements(self.society.recipe.patch_size, ys[:, None], xs)
        return by_patch[patches].reshape(len(ys), len(xs))


def _between_planes(plane: Plane, cells: Callable[[Plane], Floats]) -> Floats:
    """Return a new array of a plane's cells. In a volume they may lie between two layers."""
    return reduce(np.add, (np.float32(share) * cells(each) for each, share in plane.cell_planes()))


def _in_bands(
    compute: Callable[[NDArray, NDArray], NDArray], tile: Tile, ys: NDArray, xs: NDArray
) -> NDArray:
    ys, xs = ys - tile.corner[0], xs - tile.corner[1]
    bands = [ys[rows] for _, rows in runs_of(ys, BAND)]
    return np.concatenate(parallel_map(lambda band: compute(band, xs), bands), axis=-2)
