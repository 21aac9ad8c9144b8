"""Writing labels as PNG."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngInfo

from ..errors import InputError
from ..images import Image
from ..parallel import Progress, silent
from .legend import LEGEND_KEY, brightening_gamma, legend_to_json, palette
from .raster import Raster, plane_position

LARGEST_PNG = 2**28
_MICROMETRES_IN_INCH = 25400
_SMALLEST_PIXEL = 0.0005
"""In micrometres: the format counts pixels a metre in 31 bits."""


def write_png(path: Path, raster: Raster, progress: Progress = silent) -> None:
    """Write a palette image or, if a value passes 255, 16-bit grey.

    A stack gives a file a plane: "a.png" becomes "a.z0.png", "a.z1.png" and so on.
    """
    check_size(image := raster.image)
    if not raster.legend:
        raise InputError("A PNG holds whole numbers up to 65,535: use OME-TIFF or OME-Zarr.")
    options = _options(raster)
    for index, plane in enumerate(raster.planes(progress)):
        picture = PIL.Image.fromarray(plane)
        if raster.dtype == np.uint8:
            picture.putpalette(palette(raster.legend).tobytes())
        picture.save(path.with_stem(path.stem + _plane_tag(image, index)), "PNG", **options)


def check_size(image: Image) -> None:
    if image.height * image.width > LARGEST_PNG:
        raise InputError(
            f"Image {image.name!r} has more than {LARGEST_PNG:,} pixels, the limit for PNG: "
            "use OME-TIFF or OME-Zarr."
        )


def _plane_tag(image: Image, plane: int) -> str:
    digits = len(str(max(image.plane_shape, default=1) - 1))
    position = plane_position(image, plane) if image.planes > 1 else {}
    return "".join(f".{axis.lower()}{at:0{digits}}" for axis, at in position.items())


def _options(raster: Raster) -> dict[str, Any]:
    chunks = PngInfo()
    chunks.add_text(LEGEND_KEY, legend_to_json(raster.legend))
    if raster.dtype == np.uint16:
        chunks.add(b"gAMA", round(brightening_gamma(raster.largest_value) * 1e5).to_bytes(4))
    options: dict[str, Any] = {"pnginfo": chunks}
    size = raster.image.pixel_size
    if size and min(size) >= _SMALLEST_PIXEL:
        options["dpi"] = [_MICROMETRES_IN_INCH / side for side in reversed(size)]
    return options
