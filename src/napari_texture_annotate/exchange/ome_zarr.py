"""Writing OME-Zarr 0.5.

The format has a place for labels only inside an image, at IMAGE/labels/NAME, and readers look two
folders above any that they are given. So that no slide is copied, the image is the values again.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import zarr

from ..parallel import Progress, silent
from .filenames import image_stem
from .legend import LEGEND_KEY, legend_to_json, rgb
from .pyramid import pyramid_levels
from .raster import TILE, Raster, plane_position

VERSION = "0.5"


def write_ome_zarr(path: Path, raster: Raster, progress: Progress = silent) -> None:
    """Write a multiscale image. Whole numbers also become its one label image."""
    image, sizes = raster.image, raster.level_sizes
    # The format wants time first, whichever order the image has.
    lengths = dict(sorted(zip(image.plane_axes, image.plane_shape, strict=True)))
    axes = "".join(lengths) + "YX"
    groups = _create_groups(path, raster, axes)
    for level, tiles in enumerate(pyramid_levels(raster, path.parent, progress)):
        arrays = [
            group.create_array(
                str(level),
                shape=(*lengths.values(), *sizes[level]),
                chunks=(*(1 for _ in lengths), *(min(side, TILE) for side in sizes[level])),
                dtype=raster.dtype,
                dimension_names=list(axes.lower()),
            )
            for group in groups
        ]
        for tile in tiles:
            position = plane_position(image, tile.plane)
            place: tuple[int | slice, ...] = (*(position[axis] for axis in lengths), *tile.window)
            for array in arrays:
                array[place] = tile.values


def _create_groups(path: Path, raster: Raster, axes: str) -> list[zarr.Group]:
    """Return the image's group and, for labels, the label image's."""
    ome: dict[str, Any] = {"version": VERSION, "multiscales": [_multiscale(raster, axes)]}
    root = zarr.create_group(path, attributes={"ome": ome})
    if raster.dtype.kind not in "iu":
        return [root]
    about: dict[str, Any] = {"source": {"image": "../../"}}
    if legend := raster.legend:
        if drawn := [label for label in legend if label.value]:  # The background stays clear.
            about["colors"] = [{"label-value": n.value, "rgba": [*rgb(n), 255]} for n in drawn]
            about["properties"] = [{"label-value": n.value, "name": n.name} for n in drawn]
        root.attrs.update(
            {"ome": ome | {"omero": _display(raster)}, LEGEND_KEY: legend_to_json(legend)}
        )
    name = image_stem(path.name)
    labels = root.create_group("labels", attributes={"ome": {"version": VERSION, "labels": [name]}})
    return [root, labels.create_group(name, attributes={"ome": ome | {"image-label": about}})]


def _multiscale(raster: Raster, axes: str) -> dict[str, Any]:
    image = raster.image
    y, x = image.pixel_size or (None, None)
    spacings = {"T": image.time_step, "Z": image.z_spacing, "Y": y, "X": x}
    origin = dict(zip("TZYX", image.translation or (), strict=False))

    def axis_entry(axis: str) -> dict[str, str]:
        kind, unit = ("time", "second") if axis == "T" else ("space", "micrometer")
        return {"name": axis.lower(), "type": kind} | ({"unit": unit} if spacings[axis] else {})

    def dataset(level: int) -> dict[str, Any]:
        scale = [(spacings[axis] or 1.0) * (2**level if axis in "YX" else 1) for axis in axes]
        transforms = [{"type": "scale", "scale": scale}]
        if origin:
            # Every level starts with the same pixel, and so at the same place.
            transforms.append({"type": "translation", "translation": [origin[a] for a in axes]})
        return {"path": str(level), "coordinateTransformations": transforms}

    return {
        "name": image.name,
        "axes": [axis_entry(axis) for axis in axes],
        "datasets": [dataset(level) for level in range(len(raster.level_sizes))],
    }


def _display(raster: Raster) -> dict[str, Any]:
    """Return a range of greys in which small values do not look black."""
    window = {"min": 0, "start": 0, "max": raster.largest_value, "end": raster.largest_value}
    return {"channels": [{"label": "value", "color": "FFFFFF", "window": window}]}
