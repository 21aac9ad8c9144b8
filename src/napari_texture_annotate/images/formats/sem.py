"""The pixel size and the data bar in the TIFFs of scanning electron microscopes."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffPage

from .units import micrometres, pixel_size

_ZEISS_DISPLAY = 1024
"""The width of the picture that Zeiss's plain "Pixel Size" is for, whatever was stored."""
_RULED, _TWO_TONED, _WRITTEN = 0.9, 0.7, 0.005
"""Shares of a data bar: its top row in one tone, all of it in two, and in the rarer of those."""


def from_fei(metadata: dict[str, Any], page: TiffPage) -> dict[str, Any]:
    """FEI and Thermo Fisher add their bar under the rows that were scanned."""
    scan = metadata.get("Scan", {})
    y, x = (micrometres(scan.get(key), "m") for key in ("PixelHeight", "PixelWidth"))
    scanned = metadata.get("Image", {}).get("ResolutionY")
    stated = metadata.get("PrivateFei", {}).get("DatabarHeight", 0)
    bar = page.imagelength - scanned if isinstance(scanned, int) else stated
    fits = isinstance(bar, int) and 0 < bar < page.imagelength
    return {"pixel_size": pixel_size(y, x), "data_bar": bar if fits else 0}


def from_zeiss(metadata: dict[str, Any], page: TiffPage) -> dict[str, Any]:
    """Zeiss draws its bar over the last rows, and does not say how many."""

    def length(key: str) -> float | None:
        entry = metadata.get(key, ())
        return micrometres(*entry[1:]) if len(entry) == 3 else None

    side = length("ap_image_pixel_size")
    if not side and (side := length("ap_pixel_size")):
        stored = re.match(r"[1-9]\d*", str(metadata.get("dp_image_store", ("", ""))[1]))
        side *= _ZEISS_DISPLAY / int(stored[0]) if stored else 1
    plane = page.asarray().reshape(page.shaped)[0, 0, :, :, 0]
    return {"pixel_size": pixel_size(side, side), "data_bar": _bar_height(plane)}


def _bar_height(plane: NDArray) -> int:
    """Find a bar in the last quarter: from a ruled line down, it is text on a plain ground.

    Noise leaves no scanned row of one tone, and a saturated margin holds no text.
    """
    for top in range(len(plane) * 3 // 4, len(plane)):
        if _tones(plane[top])[0] >= _RULED:
            ground, text = _tones(plane[top:])
            written = text >= _WRITTEN and ground + text >= _TWO_TONED
            return len(plane) - top if written else 0
    return 0


def _tones(values: NDArray) -> NDArray:
    """Return the shares of the commonest value and of the next."""
    counts = np.sort(np.unique(values, return_counts=True)[1])[::-1]
    return np.append(counts, 0)[:2] / values.size
