"""What napari calls to save any Labels layer with its names, colours and pixel size."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from napari.layers import Labels
from scipy import ndimage

from ..errors import InputError
from ..exchange import Raster, write_raster
from ..images import Image, PlaneArray, open_image
from ..project.annotating import MAX_LABEL_VALUE
from ..project.state import Label
from .layers.image_layers import Snapshot
from .layers.placement import transformed
from .layers.user_layers import labels_on_image, value_names
from .workspace import current_session


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write in the format that `path` ends in."""
    try:
        return [str(each) for each in write_raster(path, _raster(Labels(data, **attributes), data))]
    except InputError as error:
        # napari would take a ValueError to mean that there is no writer, and say that instead.
        raise OSError(str(error)) from error


def _raster(layer: Labels, data: Any) -> Raster:
    image, values = _on_image_in_view(data) or _on_own_grid(layer)
    raster, names = Raster(values, image), value_names(layer.features)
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
        raster = Raster(PlaneArray(image, np.uint32, lambda at, *box: values.plane(at, box)), image)
    else:
        raise InputError(f"Label files hold values below 2^32, not {max(present):,}.")
    return raster


def _on_image_in_view(data: Any) -> tuple[Image, PlaneArray] | None:
    """Carry a moved, turned or coarser layer into the image's pixels, if none of it is lost.

    A file holds no transform, so other programs would lay it over the image from the origin.
    """
    session = current_session()
    if not (session and session.image and session.placement):
        return None
    layer = next((n for n in session.viewer.layers if n.data is data and n.visible), None)
    if not isinstance(layer, Labels):
        return None
    matrix = session.placement.from_layer(layer, session.viewer)
    aligned = np.allclose(matrix[-3:], np.eye(len(matrix))[-3:])
    finer = (np.linalg.norm(matrix[:-1, :-1], axis=0).round(6) < 1).any()
    if aligned or finer or layer.multiscale or layer.ndim > session.placement.ndim:
        return None
    marked = np.asarray(layer.data) != 0
    for box in ndimage.find_objects(marked.view(np.uint8)):
        ends = [(0, 0)] * (len(matrix) - 1 - layer.ndim) + [(at.start, at.stop - 1) for at in box]
        corners = transformed(matrix, list(product(*ends)))
        reach = abs(matrix[:-1, :-1]).sum(axis=1) / 2  # The last patch of a row is cut short.
        if (corners + reach < 0).any() or (
            corners - reach >= np.subtract(session.placement.shape, 1)
        ).any():
            return None
    return session.image, labels_on_image(layer, session)


def _on_own_grid(layer: Labels) -> tuple[Image, PlaneArray]:
    seen = Snapshot.of(layer)  # type: ignore[arg-type]
    image = open_image(seen.levels[0], name=seen.name, axes=seen.axes, pixel_size=seen.pixel_size)
    if image.channels > 1:
        raise InputError(f"Layer {layer.name!r} has the axes {seen.axes}; the limit is TZYX.")
    return image, PlaneArray(image, image.dtype, lambda *box: image.read(*box).values[0])
