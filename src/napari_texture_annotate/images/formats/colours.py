"""Turning stored values into the colours that they stand for."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_GREY_RAMP = 192
"""With so many rising greys, a palette's few colours are only an instrument's annotations."""


def plain_palette(palette: NDArray, literal: bool = False) -> NDArray:
    """Reduce rows of RGB or RGBA to grey, or grey and alpha, if they show a grey picture.

    Colours that a grey ramp reserves become the greys in whose place they stand, unless `literal`.
    """
    grey = (palette[:, :3] == palette[:, :1]).all(axis=1)
    if grey.all():
        return palette[:, 2:]
    places, ramp = np.flatnonzero(grey), palette[grey, 0].astype(int)
    if literal or (np.diff(ramp) > 0).sum() < _GREY_RAMP:
        return palette
    plain = palette[:, 2:].copy()
    plain[:, 0] = np.interp(np.arange(len(palette)), places, ramp).round()
    return plain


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
