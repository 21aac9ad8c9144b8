"""A slide's labels, small and packed as text, so that the report need not label it again."""

from __future__ import annotations

import base64
import zlib

import numpy as np
from numpy.typing import NDArray

from ..images import Image
from . import raster
from .blocks import LABELS, Blocks
from .pictures import overlay_step


def packed_preview(blocks: Blocks, plane: int) -> str:
    """Return "" for a plane that is quickly labelled again."""
    image = blocks.image
    if image.height * image.width <= raster.LARGEST_FLAT_PLANE // 4:
        return ""
    labels = blocks.array(LABELS).every(overlay_step(image)).plane(plane)
    return base64.b64encode(zlib.compress(labels.astype("<u2").tobytes())).decode()


def unpacked_preview(text: str, image: Image) -> NDArray | None:
    """Return the labels, or None if the text holds none that fit the image."""
    height, width = (-(-side // overlay_step(image)) for side in (image.height, image.width))
    try:
        values = zlib.decompressobj().decompress(base64.b64decode(text), 2 * height * width)
        return np.frombuffer(values, "<u2").reshape(height, width)
    except (ValueError, zlib.error):
        return None
