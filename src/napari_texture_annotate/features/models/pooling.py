"""The shared measures, pooled over a cell, its region, or a window around it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Floats
from ..smoothing import blur, halve, smooth_within_regions
from . import measures
from .base import Piece, colour_axes
from .measures import EDGE, EDGE_COS, LINE_COS, PIT, RIDGE, VALLEY

FLOOR = np.float32(1e-3)
"""Energies are compared by their logarithms, and below this they are mostly noise."""
REGION_REACHES = (1, 2, 4)
COLOUR_EDGE, CONTRAST_EDGE = 1.5, 1.3
"""How strongly a change of colour, and of contrast, ends a region."""


class _Kept:
    """`functools.cached_property` without its lock, which in Python 3.11 all instances share."""

    def __init__(self, compute: Callable[[Any], Floats]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> Floats:
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class Pooled:
    """Features of the measures under one way of pooling. Each is (features, rows, columns)."""

    def __init__(
        self, piece: Piece, pool: Callable[[Floats], Floats], source: Pooled | None = None
    ) -> None:
        # The piece holds this, and a cycle would keep its pixels until the next full collection.
        self._piece: Piece = weakref.proxy(piece)
        self._pool, self._source = pool, source
        self._means: dict[Callable, Floats] = {}

    def mean(self, measure: Callable[[Piece], Floats]) -> Floats:
        """Pool a measure, or pool further what the `source` has pooled."""
        if measure not in self._means:
            finer = self._source.mean(measure) if self._source else self._piece.shared(measure)
            self._means[measure] = self._pool(finer)
        return self._means[measure]

    @property
    def colour(self) -> Floats:
        return self.mean(measures.colour_moments)[: len(self._piece.pixels)]

    @property
    def relative_colour(self) -> Floats:
        """Against the mean and spread of the plane's own colours."""
        axes = colour_axes(len(self._piece.pixels))
        spread = np.sqrt(np.abs(np.diag(axes @ self._piece.covariance @ axes.T))) + 3 * FLOOR
        return (self.colour - (axes @ self._piece.mean)[:, None, None]) / spread[:, None, None]

    @property
    def colour_spread(self) -> Floats:
        return np.log(_spread(self.mean(measures.colour_moments)) + 3 * FLOOR)

    @_Kept
    def colour_grain(self) -> Floats:
        return np.log(self.mean(measures.colour_shapes) + FLOOR)

    @_Kept
    def energy(self) -> Floats:
        if self._piece.solid_energies is not None:
            return np.log(self.mean(_solid_energies) + FLOOR)
        return np.log(_flat(self.shapes[:, :EDGE_COS]) + FLOOR)

    @property
    def shape(self) -> Floats:
        """The energies against each other, so that contrast cancels."""
        return self.energy - self.energy.mean(axis=0)

    @_Kept
    def direction(self) -> Floats:
        """Pairs of cosine and sine, as long as the direction is clear."""
        shapes = self.shapes
        edges = shapes[:, EDGE_COS:LINE_COS] / (shapes[:, [EDGE]] + FLOOR)
        lines = shapes[:, LINE_COS:] / (shapes[:, [VALLEY]] + shapes[:, [RIDGE]] + FLOOR)
        return _flat(np.concatenate([edges, lines], axis=1))

    @_Kept
    def coherence(self) -> Floats:
        return np.sqrt(np.square(self.direction[::2]) + np.square(self.direction[1::2]))

    @_Kept
    def patterns(self) -> Floats:
        return np.sqrt(self.mean(measures.grey_patterns))

    @_Kept
    def variety(self) -> Floats:
        """How much the energies differ from cell to cell."""
        return _spread(self.mean(_energy_moments))

    @_Kept
    def everything(self) -> Floats:
        parts = [self.colour, self.colour_spread, self.colour_grain, self.energy, self.direction]
        parts += [self.coherence, self.patterns]
        if self._source:
            parts += [self.variety, np.split(self.mean(_energy_moments), 2)[0]]
        return np.concatenate(parts)

    @property
    def shapes(self) -> Floats:
        shapes = self.mean(measures.grey_shapes)
        return shapes.reshape(measures.LEVELS, -1, *shapes.shape[1:])


def cell(piece: Piece) -> Pooled:
    return Pooled(piece, lambda measure: measure)


def region(piece: Piece) -> Pooled:
    """Up to 56 pixels around each cell, but not across edges."""
    cells = piece.shared(cell)
    # Many channels would add up to an edge everywhere.
    colour = cells.relative_colour * np.float32(COLOUR_EDGE * min(3 / len(piece.pixels), 1) ** 0.5)
    edges = blur(np.ascontiguousarray(cells.shapes[:2, EDGE]))
    guide = np.concatenate([colour, np.log(edges + 3 * FLOOR) * np.float32(CONTRAST_EDGE)])
    guide = smooth_within_regions(guide, guide, (1,))
    return Pooled(piece, lambda m: smooth_within_regions(m, guide, REGION_REACHES), cells)


def coarse_region(piece: Piece) -> Pooled:
    """`region`, on a grid of 16 pixels."""
    return Pooled(piece, halve, piece.shared(region))


def near(piece: Piece) -> Pooled:
    """A window about 40 pixels wide, on a grid of 16."""
    return Pooled(piece, lambda measure: blur(halve(measure)), piece.shared(cell))


def wide(piece: Piece) -> Pooled:
    """A window about 100 pixels wide, on a grid of 32."""
    return Pooled(piece, lambda measure: blur(halve(measure)), piece.shared(near))


def _energy_moments(piece: Piece) -> Floats:
    logarithms = np.log(_flat(piece.shared(cell).shapes[:, :PIT]) + 2 * FLOOR)
    return np.concatenate([logarithms, np.square(logarithms)])


def _solid_energies(piece: Piece) -> Floats:
    """They are in spreads of the volume, and the planar ones in parts of the range of values."""
    assert piece.solid_energies is not None
    return piece.solid_energies * np.float32(1 / 4)


def _spread(moments: Floats) -> Floats:
    mean, square = np.split(moments, 2)
    return np.sqrt(np.maximum(square - mean * mean, 0))


def _flat(layers: Floats) -> Floats:
    return layers.reshape(-1, *layers.shape[2:])
