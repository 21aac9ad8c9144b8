"""Writing OME-TIFF."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import imagecodecs
import numpy as np
import tifffile

from ..folders import APP
from ..parallel import Progress, silent
from .legend import LEGEND_KEY, brightening_gamma, legend_to_json, palette
from .raster import TILE, Raster

_MICROMETRES_IN_CENTIMETRE = 1e4
_D50 = (0.3457, 0.3585, 1.0)
_PROFILE_DATE = slice(24, 36)


def write_ome_tiff(path: Path, raster: Raster, progress: Progress = silent) -> None:
    """Write small planes in strips, which every reader takes, and large ones as a tiled pyramid."""
    image, sizes = raster.image, raster.level_sizes
    raw_bytes = image.planes * image.height * image.width * raster.dtype.itemsize
    with tifffile.TiffWriter(path, bigtiff=raw_bytes > 2**31, ome=True) as tiff:
        if len(sizes) == 1:
            tiff.write(raster.planes(progress), **_options(raster, 0))
            return
        from .pyramid import pyramid_levels  # Only slides wait for Zarr to load.

        for level, tiles in enumerate(pyramid_levels(raster, path.parent, progress)):
            role: dict[str, Any] = {"subfiletype": 1} if level else {"subifds": len(sizes) - 1}
            values = (tile.values for tile in tiles)
            tiff.write(values, tile=(TILE, TILE), **role, **_options(raster, level))


def _options(raster: Raster, level: int) -> dict[str, Any]:
    options: dict[str, Any] = {
        "shape": (*raster.image.plane_shape, *raster.level_sizes[level]),
        "dtype": raster.dtype,
        "photometric": "minisblack",
        "compression": "zlib",
        "compressionargs": {"level": 3},
        "maxworkers": 1,
        "metadata": None if level else _metadata(raster),
    }
    if raster.legend and raster.dtype == np.uint8:
        options |= {"photometric": "palette", "colormap": palette(raster.legend).T * np.uint16(257)}
    elif raster.legend and raster.dtype == np.uint16:
        # Scientific viewers go by the range, and ordinary ones by the colour profile.
        shown = {"MinSampleValue": 0, "MaxSampleValue": raster.largest_value}
        options["extratags"] = [(tag, "H", 1, value, False) for tag, value in shown.items()]
        options["iccprofile"] = _grey_profile(brightening_gamma(raster.largest_value))
    if raster.image.pixel_size:
        # For readers that know TIFF but not OME, such as plain ImageJ.
        y, x = (_MICROMETRES_IN_CENTIMETRE / size / 2**level for size in raster.image.pixel_size)
        options |= {"resolution": (x, y), "resolutionunit": "CENTIMETER"}
    return options


def _grey_profile(gamma: float) -> bytes:
    profile = bytearray(imagecodecs.cms_profile("gray", whitepoint=_D50, gamma=1 / gamma))
    # A fixed date, so that the same labels always give the same bytes.
    profile[_PROFILE_DATE] = np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes()
    return bytes(profile)


def _metadata(raster: Raster) -> dict[str, Any]:
    image = raster.image
    name = "".join(filter(str.isprintable, image.name))
    metadata: dict[str, Any] = {
        "axes": image.plane_axes + "YX",
        "Name": name,
        "Creator": APP,
        # The default holds the time and this computer's hardware address.
        "UUID": str(uuid5(NAMESPACE_URL, f"{APP}/{image.fingerprint}/{name}")),
    }
    if image.pixel_size:
        metadata["PhysicalSizeY"], metadata["PhysicalSizeX"] = image.pixel_size
    if image.z_spacing:
        metadata["PhysicalSizeZ"] = image.z_spacing
    if image.time_step:
        metadata["TimeIncrement"] = image.time_step
    if raster.legend:
        legend = legend_to_json(raster.legend)
        metadata["CommentAnnotation"] = {"Namespace": LEGEND_KEY, "Value": legend}
    return metadata
