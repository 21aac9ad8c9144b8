"""The region to which an image's work is limited: taking it from a layer, and showing it."""

from __future__ import annotations

import numpy as np
from napari.layers import Labels, Layer, Shapes

from ...errors import InputError
from ...images.pixel_set import PixelSet
from ...images.rasterising import MAX_ELEMENTS, rasterise
from ...parallel import Progress
from ...project.state import State
from ..session import Session
from .label_style import colormap
from .managed import GUIDE, ManagedLayer
from .user_layers import labels_on_image, vertices_on_image

_SHOWN_SIDE = 2048


def limit_to_region(session: Session, layer: Layer) -> None:
    """Limit the image in view to what a Shapes or Labels layer covers, on any of its planes."""
    image, step = session.image, 1
    assert image
    while image.height * image.width > 4 * MAX_ELEMENTS * step**2:
        step *= 2
    ys, xs = (np.arange(0, length, step) for length in image.sizes[0])
    shapes, labels, planes = [], None, [session.plane] if layer.ndim == 2 else range(image.planes)
    if isinstance(layer, Shapes):
        shapes = list(zip(layer.shape_type, vertices_on_image(layer, session), strict=True))
    elif isinstance(layer, Labels):
        labels = labels_on_image(layer, session).every(step)
    else:
        session.warn("A region is a Shapes or a Labels layer.")
        return

    def work(progress: Progress) -> PixelSet | None:
        mask = np.zeros((len(ys), len(xs)), bool)
        for kind, vertices in shapes:
            if pixels := rasterise(kind, vertices[:, -2:], image.sizes[0]):
                part, inside = pixels.locate(ys, xs)
                mask[part] |= inside
        if labels is not None:
            for done, plane in enumerate(planes):
                progress("Reading the region", done, len(planes))
                mask |= labels.plane(plane) != 0
        return PixelSet.crop(mask, step=step)

    def then(region: PixelSet | None) -> None:
        with session.edit() as project:
            if region is None:
                raise InputError(f"Layer {layer.name!r} covers no pixel of image {image.name!r}.")
            project.set_region(image.name, region.mask, origin=region.origin, step=region.step)
            layer.visible = False

    session.jobs.start("region", work, then, activity="Reading the region")


class RegionShade:
    """Darkens what lies outside the region of the image in view."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._managed = ManagedLayer(
            session.viewer, Labels, GUIDE, name="Outside the region", opacity=0.6
        )
        self._shown: tuple[PixelSet, int] | None = None
        session.turning.connect(self._on_turning)
        session.moved.connect(self._show)
        session.edited.connect(self._on_edited)

    @property
    def layer(self) -> Labels | None:
        return self._managed.layer

    def _on_turning(self) -> None:
        """In 3D the shade would be a wall, and as large as the volume."""
        if not self._session.in_section:
            self._managed.clear()

    def _on_edited(self, before: State) -> None:
        if self._session.state.regions is not before.regions:
            self._show()

    def _show(self) -> None:
        session, image = self._session, self._session.image
        region = session.state.regions.get(image.name) if image else None
        placement = session.flat or session.placement
        if not (image and placement and region and session.in_section):
            self._managed.clear()
            return
        step = -(-max(image.height, image.width) // _SHOWN_SIDE)
        if (region, placement.ndim) == self._shown and self.layer is not None:
            self._managed.place(placement.transform(step=step))
            return
        self._shown = region, placement.ndim
        inside = region.sample(*(np.arange(0, n, step) + step // 2 for n in image.sizes[0]))
        shade = np.broadcast_to((~inside).view(np.uint8), (*placement.shape[:-2], *inside.shape))
        transform, colours = placement.transform(step=step), colormap({1: "black"})
        self._managed.show(shade, transform, colormap=colours).editable = False
