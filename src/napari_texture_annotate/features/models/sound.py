"""Models of sound textures, which describe a stretch of time by all its frequencies at once.

They see only differences of decibels, each taken within a moment or between close ones. So
loudness does not count, and a sudden change of it disturbs little around it.
"""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..audio import BANDS, DECIBELS
from ..grid import CELL
from ..metrics import euclidean
from .base import Piece, TextureModel

DEPTH = 45
"""In decibels: what lies further under a moment's strongest band is masked by it."""
LEAP = 12
"""In decibels: larger changes count little more, so that a pause's own noise does not matter."""
TREBLE = 7
"""The top bands, above 7 kHz, count as one, since many recordings do not reach them."""
REGISTERS = (0, 6, 13, 20)
"""The first bands of the treble, high, middle and low ranges."""
LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
BRIEF, LONG = 1.5, 4.5
"""Gaussian widths in cells, of 80 ms each."""


def _heard(piece: Piece) -> Floats:
    """Return decibels as (bands, moments), the highest band first."""
    levels = piece.pixels[0, :BANDS] * DECIBELS
    levels = np.maximum(levels, levels.max(axis=0) - DEPTH)
    return np.vstack([levels[:TREBLE].mean(axis=0), levels[TREBLE:]])


def _shape(piece: Piece) -> Floats:
    levels = piece.shared(_heard)
    return levels - levels.mean(axis=0)


def _change(levels: Floats, lag: int) -> Floats:
    """Return the rise over `lag` moments, centred on each, from -1 to 1."""
    padded = np.pad(levels, [(0, 0), (lag // 2, lag - lag // 2)], "reflect")
    return np.tanh((padded[:, lag:] - padded[:, :-lag]) / LEAP)


def _by_register(values: Floats) -> Floats:
    return np.array([part.mean(axis=0) for part in np.split(values, REGISTERS[1:])])


def _pooled(piece: Piece, features: Floats, width: float) -> Floats:
    """Average (features, moments) around each cell, the same for all rows of cells."""
    cells = features.reshape(len(features), -1, CELL).mean(axis=2)
    smooth = gaussian_filter1d(cells, width, truncate=2.5)
    return smooth[:, None].repeat(piece.pixels.shape[1] // CELL, axis=1)


def _grain(piece: Piece) -> Floats:
    shape = piece.shared(_shape)
    contrast = np.abs(np.diff(shape, axis=0, append=shape[-1:])) / LEAP
    parts = [np.abs(_change(shape, lag)) for lag in (1, 2, 6)]
    return _pooled(piece, np.vstack([_by_register(p) for p in (contrast / 4, *parts)]), BRIEF)


def _rhythm(piece: Piece) -> Floats:
    envelopes = _by_register(piece.shared(_heard))
    changes = [_change(envelopes, lag) for lag in LAGS]
    # The cube tells a sharp attack with a slow decay from a swell.
    return _pooled(piece, np.vstack([*map(np.abs, changes), changes[1] ** 3]), LONG)


MODELS = (
    TextureModel(
        "sound grain",
        "Whether a sound is steady tones, hiss or a warble, from bass to treble.",
        _grain,
        metric=euclidean,
    ),
    TextureModel(
        "sound rhythm",
        "How much a sound swells and fades, over times from a hundredth to a third of a second.",
        _rhythm,
        metric=euclidean,
    ),
    TextureModel(
        "sound spectrum",
        "The balance of low and high frequencies at a moment.",
        lambda piece: _pooled(piece, piece.shared(_shape), BRIEF),
        metric=euclidean,
    ),
    TextureModel(
        "sound timbre",
        "The balance of low and high frequencies over about a second.",
        lambda piece: _pooled(piece, piece.shared(_shape), LONG),
        metric=euclidean,
    ),
)
