"""What napari calls to save any Labels layer with its names, colours and pixel size."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray

from ..errors import InputError
from ..exchange import Raster, write_raster
from ..images import Image, PlaneArray, open_image
from ..project.annotating import MAX_LABEL_VALUE
from ..project.state import Label
from .layers.image_layers import Snapshot
from .layers.user_layers import value_names


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write in the format that `path` ends in."""
    try:
        return [str(each) for each in write_raster(path, _raster(Labels(data, **attributes)))]
    except InputError as error:
        # napari would take a ValueError to mean that there is no writer, and say that instead.
        raise OSError(str(error)) from error


def _raster(layer: Labels) -> Raster:
    image = _image(layer)

    def read(plane: int, rows: slice, columns: slice) -> NDArray:
        return image.read(plane, rows, columns).values[0]

    raster, names = Raster(PlaneArray(image, image.dtype, read), image), value_names(layer.features)
    present = set(names).union(*(np.unique(tile.values).tolist() for tile in raster.tiles()))
    if min(present) < 0:
        raise InputError(
            "Label files hold no values below 0: for negative examples, use Export in Study."
        )
    # Numbered objects may be too many for a legend, which they have little use for.
    if max(present) <= MAX_LABEL_VALUE:
        listed = sorted(present - {0}) or [1]
        colours = (layer.colormap.map(np.array(listed))[:, :3] * 255).round().astype(np.uint8)
        legend = (
            Label(names.get(value, f"label {value}"), value, f"#{colour.tobytes().hex()}")
            for value, colour in zip(listed, colours, strict=True)
        )
        raster = replace(raster, legend=tuple(legend))
    elif max(present) < 2**32:
        raster = Raster(PlaneArray(image, np.uint32, read), image)
    else:
        raise InputError(f"Label files hold values below 2^32, not {max(present):,}.")
    return raster


def _image(layer: Labels) -> Image:
    seen = Snapshot.of(layer)  # type: ignore[arg-type]
    image = open_image(seen.levels[0], name=seen.name, axes=seen.axes, pixel_size=seen.pixel_size)
    if image.channels > 1:
        raise InputError(f"Layer {layer.name!r} has the axes {seen.axes}; the limit is TZYX.")
    z = seen.axes.find("Z")
    if z >= 0 and (spacing := abs(layer.scale[z]) * layer.units[z]).is_compatible_with("um"):
        image = replace(image, header=replace(image.header, z_spacing=float(spacing.m_as("um"))))
    return image
