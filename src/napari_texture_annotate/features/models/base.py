"""What a texture model is, and what it is given to describe."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..grid import CELL, Box
from ..metrics import Metric, standardised
from . import PIXEL

Shared = TypeVar("Shared")

STEPS = (CELL, 2 * CELL, 4 * CELL, None)


@dataclass(eq=False)
class Piece:
    """A piece of a plane, with the margin around it that a model may look into."""

    pixels: Floats
    """(channels, rows, columns), about 0 to 1, mirrored at the image's edge to multiples of 32."""
    core: Box
    """The part whose features are kept; the rest is margin."""
    patch_size: int
    patch_corners: tuple[NDArray, NDArray]
    """The top of each row of patches, and the left of each column."""
    mean: Floats
    covariance: Floats
    """Of the channels, over the whole plane."""
    weights: str | None = None
    """The folder in which the user keeps pretrained weights."""
    solid_energies: Floats | None = None
    """In a volume, (layers, rows, columns) of cells: the strength of edges, sheets and tubes."""
    _shared: dict[Callable, Any] = field(default_factory=dict)
    _locks: dict[Callable, threading.Lock] = field(default_factory=dict)

    def shared(self, compute: Callable[[Piece], Shared]) -> Shared:
        """Return `compute(self)`, computed once however many models ask."""
        with self._locks.setdefault(compute, threading.Lock()):
            if compute not in self._shared:
                self._shared[compute] = compute(self)
            return self._shared[compute]

    def each_patch(self, describe: Callable[[Floats], NDArray]) -> Floats:
        """Describe the patches, a row of them at a time, which keeps them in the processor's cache.

        `describe` maps (patches, channels, size, size) to (patches, features).
        """
        size, (tops, lefts) = self.patch_size, self.patch_corners
        windows = np.lib.stride_tricks.sliding_window_view(self.pixels, (size, size), axis=(1, 2))
        by_corner = np.moveaxis(windows, 0, 2)
        rows = [describe(np.ascontiguousarray(by_corner[top, lefts])) for top in tops]
        return np.moveaxis(np.array(rows, np.float32), -1, 0)


@dataclass(frozen=True)
class TextureModel:
    """One way of telling whether two places look alike.

    Parameters
    ----------
    name, description
        What users see. The description is one line in plain words.
    describe
        Maps a `Piece` to an array of (features, rows, columns), with one vector for each square
        of `step` pixels. It may look up to 128 pixels away.
    step
        8, 16 or 32. None describes patches instead, through `Piece.each_patch`, and earns the
        model a tree in the cover search.
    metric
        Learns the model's distance; see `metrics`.
    weight
        Its say in the vote. The default models' weights sum to about 100.
    min_channels
        With fewer channels it sits out.
    revision
        Raise it when `describe` changes, so that cached features are not used.
    prepare
        Fetches what the model needs, given the weights folder and a `Progress`. Having one marks
        the model as slow, so that its features are always kept on disk.
    """

    name: str
    description: str
    describe: Callable[[Piece], NDArray]
    step: int | None = CELL
    metric: Metric = standardised
    weight: float = 10
    min_channels: int = 1
    revision: int = 1
    prepare: Callable[..., object] | None = None

    def __post_init__(self) -> None:
        if self.step not in STEPS and self.name != PIXEL:
            raise ValueError(f"The step of model {self.name!r} must be one of {STEPS}.")


PIXEL_MODEL = TextureModel(
    PIXEL,
    "The colour, edges, lines and spots at the pixel itself, which find thin structures.",
    lambda piece: piece.pixels,
    step=1,
)
"""It stands for the pixel model in lists of models. Its features are in `pixel_features`."""

OHTA = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 4, 1 / 2, -1 / 4]], np.float32)
NTSC = np.array([0.299, 0.587, 0.114], np.float32)


def colour_axes(channels: int) -> Floats:
    """Return Ohta's components for three channels, and otherwise the channels themselves."""
    return OHTA if channels == 3 else np.eye(channels, dtype=np.float32)


def grey_weights(channels: int) -> Floats:
    """Return NTSC grey for three channels, and otherwise their mean."""
    return NTSC if channels == 3 else np.full(channels, 1 / channels, np.float32)


def grey_patches(patches: Floats) -> Floats:
    count, channels, size, _ = patches.shape
    return (grey_weights(channels) @ patches.reshape(count, channels, -1)).reshape(-1, size, size)
