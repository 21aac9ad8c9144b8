"""Turning stored values into the colours that they stand for."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def plain_palette(palette: NDArray) -> NDArray:
    """Reduce rows of RGB or RGBA to grey, or grey and alpha, if they hold no colour."""
    grey = (palette[:, :3] == palette[:, :1]).all()
    return palette[:, 2:] if grey else palette


def from_cmyk(inks: NDArray, axis: int) -> NDArray:
    """Return RGB, followed by any samples after the four inks."""
    white = np.iinfo(inks.dtype).max
    colour, black, rest = np.split(inks, [3, 4], axis)
    rgb = np.rint((white - colour) * ((white - black) / white)).astype(inks.dtype)
    return np.concatenate([rgb, rest], axis)


def from_ycbcr(values: NDArray, axis: int) -> NDArray:
    """Return RGB for luma and chroma of the full range, as JPEG defines them."""
    white = np.iinfo(values.dtype).max
    luma, blue, red = np.moveaxis(values, axis, 0).astype(np.float32)
    blue, red = blue - (white + 1) / 2, red - (white + 1) / 2
    rgb = [luma + 1.402 * red, luma - 0.344136 * blue - 0.714136 * red, luma + 1.772 * blue]
    return np.stack(rgb, axis).round().clip(0, white).astype(values.dtype)
