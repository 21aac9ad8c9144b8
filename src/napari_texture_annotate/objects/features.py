"""What is measured of regions, and of groups of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.grid import CELL
from ..features.models.measures import PEAK, VALLEY, local_shapes
from ..features.smoothing import halve
from .regions import Groups, Regions, blur

if TYPE_CHECKING:
    from .segmented import SegmentedTile


SHAPE = slice(-10, -2)
"""The columns of `PaperFeatures` from orientation to extent."""


def paper_maps(segmented: SegmentedTile) -> NDArray:
    """Return the maps whose means give colour, Tamura's contrast and his coarseness."""
    grey = segmented.channels.mean(axis=0)
    square = grey * grey
    return np.stack([*segmented.channels, grey, square, square * grey, square**2, coarseness(grey)])


def coarseness(grey: NDArray) -> NDArray:
    """Return at each pixel log2 of the window size at which opposite windows differ most."""
    differences = []
    for size in 2, 4, 8, 16:
        means = np.pad(ndimage.uniform_filter(grey, size), size // 2, "edge")
        middle = slice(size // 2, -(size // 2))
        down = np.abs(means[size:, middle] - means[:-size, middle])
        differences.append(np.maximum(down, np.abs(means[middle, size:] - means[middle, :-size])))
    return (np.argmax(differences, axis=0) + 1).astype(np.float32)


class PaperFeatures:
    """Jaimes and Chang's features, for any groups of some regions of a tile."""

    def __init__(self, segmented: SegmentedTile, regions: Regions) -> None:
        self._segmented, self._regions = segmented, regions
        self._sums = regions.sums(segmented.paper_maps)

    def __call__(self, groups: Groups, *, place: bool, oriented: bool) -> NDArray:
        """Return one row a group, with the columns of `tolerances`."""
        segmented, regions = self._segmented, self._regions
        area, centre, major, minor, angle = regions.shapes(groups)
        means = groups @ self._sums / area[:, None]
        colour = means[:, :-5] * segmented.contrast + segmented.middle
        m1, m2, m3, m4, coarse = means[:, -5:].T
        variance = np.maximum(m2 - m1**2, 0) + 1e-5
        kurtosis = np.maximum((m4 - 4 * m3 * m1 + 6 * m2 * m1**2 - 3 * m1**4) / variance**2, 1)
        roundness = 4 * area / (np.pi * major**2)
        return np.c_[
            _cone(colour) if segmented.rgb else colour,
            segmented.place(centre) * place,
            np.c_[np.cos(2 * angle), np.sin(2 * angle)] * (1 - minor / major)[:, None] * oriented,
            np.log(area),
            np.log(major / minor),
            4 * np.pi * area / np.maximum(regions.perimeters(groups), 1) ** 2,
            roundness,
            np.sqrt(roundness),
            area / regions.box_areas(groups),
            coarse,
            np.log(segmented.contrast * np.sqrt(variance) / kurtosis**0.25),
        ]


def tolerances(tiles: list[SegmentedTile]) -> NDArray:
    """Return how much each of the paper's features varies within a class, at the least.

    In order: colour, place, orientation, area, aspect ratio, form factor, roundness, compactness,
    extent, coarseness and contrast.
    """
    channels, contrast = len(tiles[0].colours), np.median([each.contrast for each in tiles])
    return np.r_[[contrast / 4] * channels, 0.5, 0.5, 1, 1, 1.4, 1, 0.8, 0.8, 0.8, 0.6, 2, 2]


def _cone(rgb: NDArray) -> NDArray:
    """Return hue, saturation and value as a point of the colour cone, where red meets red."""
    red, green, blue = rgb.T
    hue = np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue)
    chroma = np.ptp(rgb, axis=1)
    return np.c_[chroma * np.cos(hue), chroma * np.sin(hue), rgb.max(axis=1)]


def local_count(segmented: SegmentedTile) -> int:
    """Return how many leading columns of `appearance` say nothing of a region's surroundings."""
    return len(segmented.colours) + 2


def appearance(segmented: SegmentedTile) -> NDArray:
    """Describe each region by its colour and texture, alone and against its surroundings."""
    regions, colours = segmented.regions, segmented.colours
    fine = np.abs(colours - blur(colours, 0.8)).sum(axis=0)
    means = regions.means([*colours, segmented.edges, fine])
    colour, energy = means[:, :-2], means[:, -2:]
    # Surroundings are smooth, so they are measured on every other pixel.
    half = blur(np.stack([*colours, segmented.edges, fine]), 1)[:, ::2, ::2]
    rows, columns = np.round(regions.centre / 2 - 0.25).astype(int).T
    near, far = (blur(half, sigma)[:, rows, columns].T for sigma in (2.5, 7))
    grey = half[0] if segmented.rgb else half[:-2].mean(axis=0)
    levels = []
    for size in 7, 23:
        low, high = (
            extreme(grey, size)[rows, columns]
            for extreme in (ndimage.minimum_filter, ndimage.maximum_filter)
        )
        below, above = grey[rows, columns] - low, high - grey[rows, columns]
        levels += [
            below * segmented.contrast,
            above * segmented.contrast,
            below / (high - low + 0.05),
        ]
    contrasts = np.c_[colour, colour - near[:, :-2], colour - far[:, :-2]] * segmented.contrast
    energies = np.log((np.c_[energy, near[:, -2:], far[:, -2:]] + 0.003) * segmented.contrast)
    return np.c_[
        segmented.absolute(colour), energies, contrasts, np.transpose(levels), textures(segmented)
    ]


def textures(segmented: SegmentedTile) -> NDArray:
    """Return at each region the texture models' lines and spots, on three levels of a pyramid."""
    grey, levels = segmented.channels.mean(axis=0), []
    pyramid = np.pad(grey, [(0, -size % CELL) for size in grey.shape], "symmetric")[None]
    for level in range(3):
        levels.append(local_shapes(pyramid[0], CELL >> level)[VALLEY : PEAK + 1])
        pyramid = halve(pyramid)
    places = (segmented.regions.centre.T + 0.5) / CELL - 0.5
    at = [ndimage.map_coordinates(m, places, order=1, mode="nearest") for m in np.vstack(levels)]
    return np.log((np.transpose(at) + 0.002) * segmented.contrast)
