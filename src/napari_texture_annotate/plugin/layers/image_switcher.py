"""Which image of the collection the viewer shows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer

from ...features.resolution import patch_size
from ...images import Image
from ...project.state import State
from ..session import Session
from .display import MAX_SHOWN_CHANNELS, Display, own_transform, read_display
from .managed import IMAGE, RANK, ManagedLayer
from .placement import Placement

SHOW = "show"
TRANSFORM_EVENTS = ("scale", "translate", "rotate", "shear", "affine", "units")
PATCHES_ACROSS = 40
"""Going to a pixel zooms in until about this many patches span the view."""

Point = tuple[int, int]


class ImageSwitcher:
    """Shows one image at a time: on the user's own layers if it has some, or else on the plugin's.

    The layers of the other images are hidden, and making one visible goes to its image.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._viewer = session, session.viewer
        self.layers: dict[str, list[ImageLayer]] = {}
        """By image: the user's layers that it was made from."""
        self._channels = [
            ManagedLayer(self._viewer, ImageLayer, IMAGE) for _ in range(MAX_SHOWN_CHANNELS)
        ]
        self._anchor: ImageLayer | None = None
        """The layer whose transform places everything else."""
        self._switching = False
        session.wanted.connect(self._on_wanted)
        session.edited.connect(self._on_edited)
        session.opened.connect(self._on_opened)
        self._viewer.dims.events.point.connect(self._on_slider)
        self._viewer.layers.events.removed.connect(self._on_removed)

    def bind(self, image: str, layers: Sequence[ImageLayer]) -> None:
        """Let the user's layers stand for an image."""
        self.layers[image] = list(layers)
        for layer in layers:
            layer.events.visible.connect(self._on_visible)

    def _on_wanted(self, name: str, plane: int | None, point: Point | None) -> None:
        session = self._session
        image = session.state.images.get(name)
        if image is None:
            return
        session.jobs.cancel(SHOW)
        if image is session.image:
            self._go_to(plane, point)
        elif self._fitting_layers(image):
            self._present(image, plane, point, [])
        else:
            session.jobs.start(
                SHOW,
                lambda _: read_display(image),
                partial(self._present, image, plane, point),
                activity=f"Reading {name}",
            )

    def _fitting_layers(self, image: Image) -> list[ImageLayer]:
        """Return the image's layers that are still open, unless a slider of theirs is no plane."""
        shape = (*image.plane_shape, image.height, image.width)
        layers = (each for each in self.layers.get(image.name, ()) if each in self._viewer.layers)
        return [layer for layer in layers if Placement.of(layer).shape == shape]

    def _present(
        self, image: Image, plane: int | None, point: Point | None, displays: list[Display]
    ) -> None:
        session = self._session
        if session.state.images.get(image.name) is not image:
            return
        session.settling.emit()
        same = session.image is not None and session.image.name == image.name
        self._switching = True
        try:
            self._anchor_to(None)
            layers = self._show_channels(image, displays) or self._fitting_layers(image)
            for others in self.layers.values():
                for layer in others:
                    if layer.visible and layer not in layers:
                        layer.visible = False
            if not same or not any(layer.visible for layer in layers):
                for layer in layers:
                    if not layer.visible:
                        layer.visible = True
            self._lower(layers)
            self._anchor_to(layers[0])
            if not same or _extent(image) != _extent(session.image or image):
                Placement.of(layers[0]).fit(self._viewer)
        finally:
            self._switching = False
        self._arrive(image)
        self._go_to(plane, point)

    def _lower(self, layers: list[ImageLayer]) -> None:
        """Move an image that was opened over the plugin's results and examples under them."""
        stack = self._viewer.layers
        for layer in layers:
            covered = [
                at for at, each in enumerate(stack) if each.metadata.get(RANK, IMAGE) > IMAGE
            ]
            if covered and covered[0] < stack.index(layer):
                stack.move(stack.index(layer), covered[0])

    def _show_channels(self, image: Image, displays: list[Display]) -> list[ImageLayer]:
        for managed in self._channels[len(displays) :]:
            managed.clear()
        layers = []
        for managed, (data, attributes) in zip(self._channels, displays, strict=False):
            look = {"colormap": "gray", "blending": "translucent"} | attributes
            layers.append(layer := managed.show(data, own_transform(image), **look))
            if image.dtype.kind == "f":
                layer.contrast_limits_range = attributes["contrast_limits"]
        return layers

    def _anchor_to(self, layer: ImageLayer | None) -> None:
        for name in TRANSFORM_EVENTS:
            if self._anchor is not None:
                self._anchor.events[name].disconnect(self._on_transform)
            if layer is not None:
                layer.events[name].connect(self._on_transform)
        self._anchor = layer

    def _arrive(self, image: Image) -> None:
        assert self._anchor is not None
        placement = Placement.of(self._anchor)
        self._session.arrive(image, placement.plane_at(self._viewer.dims.point), placement)

    def _go_to(self, plane: int | None, point: Point | None) -> None:
        session, camera = self._session, self._viewer.scene.camera
        image, placement = session.image, session.placement
        assert image
        assert placement
        index = np.unravel_index(session.plane if plane is None else plane, image.plane_shape)
        world = placement.to_world([*map(int, index), *(point or (0, 0))])
        if plane is not None and plane != session.plane:
            self._viewer.dims.set_point(range(-len(world), -2), world[:-2])
        if point is None:
            return
        (rows, columns), _ = placement.in_view(self._viewer)
        patch = max(patch_size(session.state.settings, session.state.images, image))
        zoom = max(self._viewer.canvas.size) / (PATCHES_ACROSS * patch * placement.pixel_width)
        inside = rows.start <= point[0] < rows.stop and columns.start <= point[1] < columns.stop
        if not inside or camera.zoom < zoom / 2:
            camera.center, camera.zoom = tuple(world[-2:]), max(camera.zoom, zoom)

    def _on_slider(self) -> None:
        session = self._session
        shown = self._anchor in self._viewer.layers and not self._switching
        if shown and session.image and session.placement:
            plane = session.placement.plane_at(self._viewer.dims.point)
            if plane != session.plane:
                session.arrive(session.image, plane, session.placement)

    def _on_transform(self) -> None:
        if self._session.image:
            self._arrive(self._session.image)

    def _on_visible(self, event: Any) -> None:
        if event.source.visible and not self._switching:
            for name, layers in self.layers.items():
                if event.source in layers:
                    self._session.show(name)

    def _on_removed(self, event: Any) -> None:
        self._session.settling.emit()
        if event.value is self._anchor:
            # Not now: napari may be in the middle of removing more layers, or of closing.
            self._anchor_to(None)
            self._session.jobs.soon(self._on_anchor_lost)

    def _on_anchor_lost(self) -> None:
        image = self._session.image
        if image is None or self._anchor is not None:
            return
        own = [managed.layer for managed in self._channels if managed.layer is not None]
        if layers := own or self._fitting_layers(image):
            self._anchor_to(layers[0])
            self._arrive(image)
        else:
            self._leave()

    def _leave(self) -> None:
        self._anchor_to(None)
        self._session.arrive(None, 0, None)
        for managed in self._channels:
            managed.clear()

    def _on_opened(self) -> None:
        self._leave()

    def _on_edited(self, before: State) -> None:
        session = self._session
        images = session.state.images
        if images is before.images:
            return
        if session.image and session.image.name in images:
            if images[session.image.name] is not session.image:
                session.show(session.image.name)
        elif not images:
            self._leave()
        elif session.image:
            place = list(before.images).index(session.image.name)
            self._leave()
            session.show(list(images)[min(place, len(images) - 1)])
        elif all(job.key != SHOW for job in session.jobs.active):
            new = (name for name, image in images.items() if image is not before.images.get(name))
            if name := next(new, None):
                session.show(name)


def _extent(image: Image) -> tuple[object, ...]:
    return image.height, image.width, image.pixel_size
