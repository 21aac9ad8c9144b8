"""Reading napari's Image layers as images of a project."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ...errors import InputError
from ...images import Image, open_image, stack_channels
from ...images.opening import with_z_aspect
from .managed import RANK
from .placement import Placement

READ_FROM = "texture_annotate_image"
"""The key in a layer's `metadata` under which this plugin's reader leaves the whole `Image`."""
_SAMPLE = 64
"""The side of the corner by which a layer is compared with its file."""


@dataclass(frozen=True)
class Snapshot:
    """What a worker needs of a layer."""

    name: str
    levels: list[Any]
    axes: str
    pixel_size: tuple[float, ...] | None
    z_aspect: float | None
    path: Path | None
    image: Image | None

    @classmethod
    def of(cls, layer: ImageLayer) -> Snapshot:
        levels = list(layer.data) if layer.multiscale else [layer.data]
        path = Path(layer.source.path) if layer.source.path else None
        image = layer.metadata.get(READ_FROM)
        size, aspect = pixel_size_of(layer), z_aspect_of(layer)
        return cls(layer.name, levels, _axes(layer), size, aspect, path, image)


def pixel_size_of(layer: ImageLayer) -> tuple[float, ...] | None:
    """Return (y, x) or (z, y, x) in micrometres, under the layer's whole transform.

    None if its units are no lengths.
    """
    sizes = {}
    for axis, step, unit in zip(
        _axes(layer), Placement.of(layer).spacing, layer.units, strict=False
    ):
        if unit.is_compatible_with("um"):
            sizes[axis] = float(f"{(step * unit).m_as('um'):.12g}")  # Less the conversion's error.
    return (
        tuple(sizes[axis] for axis in "ZYX" if axis in sizes) if {"Y", "X"} <= set(sizes) else None
    )


def z_aspect_of(layer: ImageLayer) -> float | None:
    """Return how many pixel widths apart the planes are shown, if a scale without units says."""
    steps = dict(zip(_axes(layer), Placement.of(layer).spacing, strict=False))
    if "Z" not in steps or pixel_size_of(layer):
        return None
    aspect = float(f"{steps['Z'] / np.sqrt(steps['Y'] * steps['X']):.12g}")
    return None if aspect == 1 else aspect


def is_input(layer: Layer) -> bool:
    """Tell an image that the user opened from one that a plugin or a menu made out of another."""
    derived = RANK in layer.metadata or layer.source.widget or layer.source.parent
    return isinstance(layer, ImageLayer) and not derived


def _axes(layer: ImageLayer) -> str:
    """Name a layer's sliders by their labels where those say, or else by their number."""
    said = "".join(label[:1].upper() for label in layer.axis_labels[:-2])
    if not (set(said) <= set("TZC") and len(set(said)) == layer.ndim - 2):
        if layer.ndim > 5:
            raise InputError(f"Layer {layer.name!r} has {layer.ndim} axes; the limit is TCZYX.")
        said = ("", "Z", "TZ", "TCZ")[layer.ndim - 2]
    return said + "YX" + "S" * getattr(layer, "rgb", False)


def channel_groups(layers: Sequence[ImageLayer]) -> list[list[ImageLayer]]:
    """Group neighbouring layers that are channels of one image, as readers deliver them.

    Those are grey layers of one source that lie over each other, blended additively.
    """
    groups: list[list[ImageLayer]] = []
    for layer in layers:
        last = groups[-1] if groups else []
        if last and layer.blending == "additive" and _lie_together(last[0], layer):
            last.append(layer)
        else:
            groups.append([layer])
    return groups


def _lie_together(first: ImageLayer, layer: ImageLayer) -> bool:
    if first.source.path != layer.source.path or first.metadata.get(
        READ_FROM
    ) is not layer.metadata.get(READ_FROM):
        return False
    if first.rgb or layer.rgb or first.data.shape != layer.data.shape:
        return False
    return np.allclose(first.extent.world, layer.extent.world)


def read_layers(snapshots: Sequence[Snapshot]) -> Image:
    """Make one image of the layers. It is linked to their file, if that holds the same."""
    first = snapshots[0]
    if first.image:
        return with_z_aspect(with_size(first.image, first.pixel_size), first.z_aspect)
    parts = [open_image(each.levels, name=each.name, axes=each.axes) for each in snapshots]
    image = parts[0] if len(parts) == 1 else stack_channels(parts, first.name)
    if first.path and (stored := _file_behind(image, first.path)):
        image = stored
    return with_z_aspect(with_size(image, first.pixel_size), first.z_aspect)


def with_size(image: Image, size: tuple[float, ...] | None) -> Image:
    """A layer that only repeats its file's pixel size leaves the project to correct it."""
    if size is None:
        return image
    size = size if "Z" in image.axes else size[-2:]
    known = image.z_spacing, *(image.pixel_size or ())
    return image if size == known[-len(size) :] else open_image(image, pixel_size=size)


def _file_behind(image: Image, path: Path) -> Image | None:
    """Return the file as an image, if it is what the layers show.

    The file's metadata may say that one of the layer's sliders runs through channels.
    """
    try:
        stored = open_image(path)
    except InputError:
        return None  # Another plugin's format: the layer's own pixels serve.
    if (stored.height, stored.width) != (image.height, image.width):
        return None
    if stored.planes * stored.channels != image.planes * image.channels:
        return None
    corner = slice(0, _SAMPLE), slice(0, _SAMPLE)
    ours, theirs = (each.read(0, *corner).values[0] for each in (image, stored))
    return stored if np.array_equal(ours, theirs, equal_nan=True) else None
