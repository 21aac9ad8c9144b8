"""Writing OME-Zarr 0.5."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import zarr

from ..parallel import Progress, silent
from .legend import rgb
from .pyramid import pyramid_levels
from .raster import TILE, Raster, plane_position


def write_ome_zarr(path: Path, raster: Raster, progress: Progress = silent) -> None:
    """Write a multiscale image, which is a label image if `raster` has a legend."""
    image, sizes = raster.image, raster.level_sizes
    # The format wants time first, whichever order the image has.
    lengths = dict(sorted(zip(image.plane_axes, image.plane_shape, strict=True)))
    axes = "".join(lengths) + "YX"
    group = zarr.create_group(path, attributes={"ome": _metadata(raster, axes)})
    for level, tiles in enumerate(pyramid_levels(raster, path.parent, progress)):
        array = group.create_array(
            str(level),
            shape=(*lengths.values(), *sizes[level]),
            chunks=(*(1 for _ in lengths), *(min(side, TILE) for side in sizes[level])),
            dtype=raster.dtype,
            dimension_names=list(axes.lower()),
        )
        for tile in tiles:
            position = plane_position(image, tile.plane)
            place: tuple[int | slice, ...] = (*(position[axis] for axis in lengths), *tile.window)
            array[place] = tile.values


def _metadata(raster: Raster, axes: str) -> dict[str, Any]:
    image = raster.image
    y, x = image.pixel_size or (None, None)
    spacings = {"T": None, "Z": image.z_spacing, "Y": y, "X": x}

    def dataset(level: int) -> dict[str, Any]:
        scale = [(spacings[axis] or 1.0) * (2**level if axis in "YX" else 1) for axis in axes]
        return {
            "path": str(level),
            "coordinateTransformations": [{"type": "scale", "scale": scale}],
        }

    multiscale = {
        "name": image.name,
        "axes": [
            {"name": axis.lower(), "type": "time" if axis == "T" else "space"}
            | ({"unit": "micrometer"} if spacings[axis] else {})
            for axis in axes
        ],
        "datasets": [dataset(level) for level in range(len(raster.level_sizes))],
    }
    metadata: dict[str, Any] = {"version": "0.5", "multiscales": [multiscale]}
    if raster.legend:
        metadata["image-label"] = {
            "colors": [{"label-value": n.value, "rgba": [*rgb(n), 255]} for n in raster.legend],
            "properties": [{"label-value": n.value, "name": n.name} for n in raster.legend],
        }
    elif raster.dtype.kind in "iu":
        metadata["image-label"] = {}
    return metadata
