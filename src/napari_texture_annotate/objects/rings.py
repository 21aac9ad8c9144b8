"""Votes of edges for the centres of round objects, which tell even overlapping ones apart."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, spatial

from .regions import blur, slopes
from .segmented import SegmentedTile

_RUNGS = np.arange(-3, 4) * 0.2
"""The logarithms of the radii that are tried, relative to the usual one."""
_STEP = 2


class Rings:
    """A Hough transform of oriented edges, for circles around the usual `radius`."""

    def __init__(self, segmented: SegmentedTile, radius: float) -> None:
        down, across = (each[:, ::_STEP, ::_STEP] for each in slopes(blur(segmented.colours, 1.2)))
        # Squaring doubles the angle, so that an edge counts whichever side is the brighter.
        edges = ((down + 1j * across) ** 2).sum(axis=0)
        # Faint edges count nearly as much as strong ones: an overlap shows only faintly.
        edges /= np.abs(edges) ** 0.75 + 1e-6
        self._radius, reach = radius, round(2.2 * radius / _STEP) + 1
        shape = [fft.next_fast_len(size + reach) for size in edges.shape]
        y, x = (fft.fftfreq(size, 1 / size).astype(np.float32) for size in shape)
        offsets, spectrum, votes = y[:, None] + 1j * x, fft.fft2(edges, shape), []
        distance = np.abs(offsets) + 1e-6
        for length in radius / _STEP * np.exp(_RUNGS):
            ring = np.exp(-0.5 * ((distance - length) / (0.15 * length)) ** 2)
            kernel = (ring / ring.sum() * (offsets.conj() / distance) ** 2).astype(np.complex64)
            votes.append(
                fft.ifft2(spectrum * fft.fft2(kernel)).real[: len(edges), : edges.shape[1]]
            )
        self._votes = np.array(votes)

    def support(self, centres: NDArray, radii: NDArray) -> NDArray:
        """Return the votes for circles, in the tile's pixels."""
        rungs = np.interp(np.log(radii / self._radius), _RUNGS, np.arange(len(_RUNGS)))
        places = [rungs, *(centres.T / _STEP)]
        return ndimage.map_coordinates(self._votes, places, order=1, mode="nearest")

    def peaks(self, inside: NDArray[np.bool_]) -> tuple[NDArray, float]:
        """Return the centres of the clearest usual circles in a mask, and a clear one's votes."""
        votes, inside = self._votes[len(_RUNGS) // 2], inside[::_STEP, ::_STEP]
        clear = max(float(np.quantile(votes[inside], 0.98)), 1e-9) if inside.any() else 1.0
        found = (votes == ndimage.maximum_filter(votes, 5)) & inside & (votes > 0.3 * clear)
        places = np.argwhere(found)[np.argsort(-votes[found], kind="stable")] * _STEP
        kept = np.zeros(len(places), bool)
        rivals = spatial.KDTree(places).query_ball_point(places, 0.9 * self._radius)
        for number, near in enumerate(rivals):
            kept[number] = not kept[near].any()
        return places[kept], clear
