"""Modern models: the shared measures, pooled over narrow, middling and wide surroundings."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..compiled import Floats
from ..grid import CELL
from ..metrics import slowest
from ..smoothing import blur, halve
from . import measures
from .base import Piece, TextureModel

FLOOR = 1e-3


def _sums(piece: Piece) -> list[Floats]:
    shapes = piece.shared(measures.grey_shapes)
    return [piece.shared(measures.colour_moments), shapes.reshape(-1, *shapes.shape[2:])]


def _pool(sums: Floats, step: int) -> Floats:
    for _ in range((step // CELL).bit_length() - 1):
        sums = halve(sums)
    return blur(sums) if step > CELL else sums


def _colour(piece: Piece, step: int) -> Floats:
    mean, square = np.split(_pool(piece.shared(measures.colour_moments), step), 2)
    return np.concatenate([mean, np.sqrt(np.maximum(square - mean * mean, 0))])


def _energy(piece: Piece, step: int) -> Floats:
    shapes = piece.shared(measures.grey_shapes)[:, :5]
    return np.log(_pool(shapes.reshape(-1, *shapes.shape[2:]).copy(), step) + FLOOR)


def _patterns(piece: Piece, step: int) -> Floats:
    return np.sqrt(_pool(piece.shared(measures.grey_patterns), step))


def _at(describe: Callable, step: int) -> Callable:
    return lambda piece: describe(piece, step)


MODELS = (
    *(
        TextureModel(f"{f.__name__[1:]}-{step}", "Provisional.", _at(f, step), step)
        for f in (_colour, _energy, _patterns)
        for step in (8, 16, 32)
    ),
    TextureModel(
        "slow",
        "Provisional.",
        lambda p: np.concatenate([f(p, 16) for f in (_colour, _energy, _patterns)]),
        16,
        slowest(16),
    ),
)
