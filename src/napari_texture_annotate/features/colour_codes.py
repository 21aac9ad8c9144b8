"""What each single pixel looks like, as one small code: the guide for edges and thin structures."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..images.pixel_set import Window
from .compiled import Floats, kernel
from .grid import CELL, overlapping
from .metrics import TINY, principal_axes
from .models.measures import mix
from .smoothing import blur, halve

LEVELS = (32, 16, 8)
"""Each of the three components is cut into this many levels, over `RANGE` spreads either way."""
RANGE = 3.0
REACH = 16

CODEBOOK: Floats = np.array(
    np.meshgrid(*(((np.arange(n) + 0.5) / n * 2 - 1) * RANGE for n in LEVELS), indexing="ij"),
    np.float32,
).reshape(3, -1)
"""(3, codes): the components that each code stands for."""


def codes_of(components: Floats) -> NDArray[np.intp]:
    """Return the code of each row of (count, 3)."""
    digits = ((components / RANGE + 1) / 2 * LEVELS).astype(int)
    return np.ravel_multi_index(tuple(digits.T), LEVELS, mode="clip")


@dataclass(frozen=True, eq=False)
class Guide:
    """Maps scaled channels to their principal components, three at most, in units of spread."""

    centre: NDArray
    axes: NDArray

    @classmethod
    def fit(cls, values: Floats) -> Guide:
        """Learn from scaled pixels, (channels, count)."""
        sample = values.T.astype(np.float64) if values.size else np.zeros((1, len(values)))
        axes = principal_axes(sample, 3)
        spreads = (sample @ axes.T).std(axis=0)
        return cls(
            sample.mean(axis=0), axes / np.maximum(spreads, max(spreads[0] / 5, TINY))[:, None]
        )

    @property
    def sources(self) -> list[int]:
        """The axis behind each of the three components; spare ones are wider views of the first."""
        return [index if index < len(self.axes) else 0 for index in range(3)]

    def channels(self, components: Floats) -> Floats:
        """Restate (count, 3) components without this guide: scaled channels, then spare views."""
        count, inverse = len(self.axes), np.linalg.pinv(self.axes).T
        own = components[:, :count] @ inverse + self.centre
        wider = [
            own + (components[:, [n]] - components[:, :1]) * inverse[0] for n in range(count, 3)
        ]
        return np.hstack([own, *wider]).astype(np.float32)

    def components(self, channels: Floats) -> Floats:
        """Undo `channels`, which another guide may have given."""
        views = (channels.reshape(len(channels), -1, len(self.centre)) - self.centre) @ self.axes.T
        return np.hstack([views[:, 0], views[:, 1:, 0]]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class ColourCodes:
    codes: NDArray[np.uint16]
    """(rows, columns), one a pixel."""
    looks: Floats
    """(4, rows, columns), one a cell: the mean of each component, and their total variance."""

    @classmethod
    def take(cls, pixels: Floats, core: Window, guide: Guide) -> ColourCodes:
        """Encode the `core` of scaled pixels, whose corner lies on a cell's."""
        axes = guide.axes.astype(np.float32)
        fine = blur(mix(axes, pixels))
        # With fewer than three channels, the surroundings of the first component fill the places.
        views = [(fine[index : index + 1], 1) for index in range(len(fine))]
        wider = fine[:1]
        while len(views) < 3:
            wider = halve(wider)
            views.append((blur(wider), fine.shape[1] // wider.shape[1]))
        offsets = (axes @ guide.centre)[guide.sources]
        codes = np.zeros(fine.shape[1:], np.uint16)
        for (view, factor), offset, levels in zip(views, offsets, LEVELS, strict=True):
            _add_digit(view[0], factor.bit_length() - 1, np.float32(offset), levels, codes)
        cells = (overlapping(core[0], CELL), overlapping(core[1], CELL))
        looks = _cell_looks(codes, CODEBOOK)[(..., *cells)]
        return cls(np.ascontiguousarray(codes[core]), np.ascontiguousarray(looks))


@kernel
def _add_digit(view: Floats, shift: int, offset: np.float32, levels: int, codes: NDArray) -> None:
    scale, middle, top = (
        np.float32(levels / (2 * RANGE)),
        np.float32(levels / 2),
        np.float32(levels - 1),
    )
    digits, base = np.empty(view.shape[1], np.uint16), np.uint16(levels)
    for y in range(len(codes)):
        source, target = view[y >> shift], codes[y]
        for x in range(len(source)):
            digits[x] = np.int32(
                min(max((source[x] - offset) * scale + middle, np.float32(0)), top)
            )
        if shift:
            for x in range(len(target)):
                target[x] = target[x] * base + digits[np.uintp(x >> shift)]
        else:
            for x in range(len(target)):
                target[x] = target[x] * base + digits[x]


@kernel
def _cell_looks(codes: NDArray, codebook: Floats) -> Floats:
    rows, columns = codes.shape[0] // CELL, codes.shape[1] // CELL
    out, share = np.empty((4, rows, columns), np.float32), np.float32(4 / CELL**2)
    for row in range(rows):
        for column in range(columns):
            first = second = third = squares = np.float32(0)
            # The codes are smooth, so every other one will do.
            for y in range(row * CELL, (row + 1) * CELL, 2):
                for x in range(column * CELL + 1, (column + 1) * CELL, 2):
                    code = codes[y, x]
                    a, b, c = codebook[0, code], codebook[1, code], codebook[2, code]
                    first, second, third = first + a * share, second + b * share, third + c * share
                    squares += (a * a + b * b + c * c) * share
            out[0, row, column], out[1, row, column], out[2, row, column] = first, second, third
            out[3, row, column] = max(squares - first**2 - second**2 - third**2, np.float32(0))
    return out
