"""The region to which an image's work is limited: taking it from a layer, and showing it."""

from __future__ import annotations

import numpy as np
from napari.layers import Labels, Layer, Shapes

from ...errors import InputError
from ...images import Image
from ...images.pixel_set import PixelSet
from ...images.rasterising import MAX_ELEMENTS, rasterise
from ...project.state import State
from ..session import Session
from .label_style import colormap
from .managed import GUIDE, ManagedLayer
from .user_layers import in_pixels

_SHOWN_SIDE = 2048


def region_of(layer: Layer, session: Session, image: Image) -> PixelSet:
    """Return what a Shapes layer encloses, or what a Labels layer marks, on any of its planes."""
    size, step = (image.height, image.width), 1
    while image.height * image.width > 4 * MAX_ELEMENTS * step**2:
        step *= 2
    ys, xs = (np.arange(0, length, step) for length in size)
    mask = np.zeros((len(ys), len(xs)), bool)
    if isinstance(layer, Shapes):
        for kind, vertices in zip(layer.shape_type, in_pixels(layer, session), strict=True):
            if pixels := rasterise(kind, vertices[:, -2:], size):
                part, inside = pixels.locate(ys, xs)
                mask[part] |= inside
    elif isinstance(layer, Labels):
        data = layer.data[0] if layer.multiscale else layer.data
        if data.shape[-2:] != size:
            raise InputError(
                f"Layer {layer.name!r} has shape {data.shape}, but image {image.name!r} has "
                f"shape {image.shape}."
            )
        for index in np.ndindex(data.shape[:-2]):
            mask |= np.asarray(data[*index, ::step, ::step]) != 0
    else:
        raise InputError("A region is a Shapes or a Labels layer.")
    if region := PixelSet.crop(mask, step=step):
        return region
    raise InputError(f"Layer {layer.name!r} covers no pixel of image {image.name!r}.")


class RegionShade:
    """Darkens what lies outside the region of the image in view."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._managed = ManagedLayer(
            session.viewer, Labels, GUIDE, name="Outside the region", opacity=0.6
        )
        session.moved.connect(self._show)
        session.edited.connect(self._on_edited)

    @property
    def layer(self) -> Labels | None:
        return self._managed.layer

    def _on_edited(self, before: State) -> None:
        if self._session.state.regions is not before.regions:
            self._show()

    def _show(self) -> None:
        image, placement = self._session.image, self._session.placement
        region = self._session.state.regions.get(image.name) if image else None
        if not (image and placement and region):
            self._managed.clear()
            return
        step = -(-max(image.height, image.width) // _SHOWN_SIDE)
        inside = region.sample(*(np.arange(0, n, step) + step // 2 for n in image.sizes[0]))
        transform, colours = placement.flat.transform(step=step), colormap({1: "black"})
        self._managed.show((~inside).view(np.uint8), transform, colormap=colours).editable = False
