"""Which image of the collection the viewer shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer

from ...features.resolution import patch_size
from ...images import Image
from ...project.state import State
from ..session import Session
from .display import MAX_SHOWN_CHANNELS, Display, own_transform, read_display
from .display_settings import DisplaySettings
from .managed import IMAGE, ManagedLayer, place_for, rank_of
from .placement import TRANSFORM, VOLUME, Placement
from .stand_ins import StandIns

SHOW = "show"
PLAIN_LOOK = {"colormap": "gray", "blending": "translucent", "gamma": 1, "opacity": 1}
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
        self._display = DisplaySettings()
        self._shown: list[ImageLayer] = []
        self._stand_ins = StandIns(session)
        self._switching = False
        session.turning.connect(self._on_turning)
        session.wanted.connect(self._on_wanted)
        session.edited.connect(self._on_edited)
        session.opened.connect(self._on_opened)
        self._viewer.dims.events.point.connect(self._on_slider)
        self._viewer.dims.events.order.connect(self._on_transform)
        self._viewer.dims.events.ndisplay.connect(self._on_transform)
        self._viewer.dims.events.units.connect(self._follow_units_soon)
        self._viewer.layers.events.inserted.connect(self._on_inserted)
        self._viewer.layers.events.removed.connect(self._on_removed)

    def bind(self, image: str, layers: Sequence[ImageLayer]) -> None:
        """Let the user's layers stand for an image."""
        self.layers[image] = list(layers)
        for layer in layers:
            layer.events.visible.connect(self._on_visible)

    def image_of(self, layer: ImageLayer) -> str | None:
        """Return the name of the image that one of the user's layers stands for."""
        return next((name for name, bound in self.layers.items() if layer in bound), None)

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
        before = session.placement
        with self._face_on(image):
            self._switch_to(image, displays)
        self._go_to(plane, point)
        now = session.placement
        if before and now and before.ndim == now.ndim > 2 and before.units != now.units:
            self._slice_again()

    def _slice_again(self) -> None:
        """napari reads a slider in its old units until it moves, as between a Z and a T axis."""
        dims = self._viewer.dims
        dims.events.point(value=dims.point)
        for layer in self._viewer.layers:
            layer.refresh(extent=False)

    @contextmanager
    def _face_on(self, coming: Image | None = None) -> Iterator[None]:
        """Show planes meanwhile, if showing or restoring a layer in this view would read a lot."""
        dims = self._viewer.dims
        large = coming and coming.planes * coming.height * coming.width > VOLUME
        view = dims.ndisplay, dims.order
        turned = dims.ndisplay == 3 or min(dims.displayed) < dims.ndim - 2
        if leaving := turned and (self._stand_ins.in_use or large):
            dims.ndisplay, dims.order = 2, tuple(range(dims.ndim))
        yield
        if leaving and coming and dims.ndim == len(view[1]) and coming.planes > 1:
            dims.order, dims.ndisplay = view[1], view[0]

    def _switch_to(self, image: Image, displays: list[Display]) -> None:
        session = self._session
        same = session.image is not None and session.image.name == image.name
        self._switching = True
        try:
            self._anchor_to(None)
            self._display.remember()
            layers = self._show_channels(image, displays) or self._fitting_layers(image)
            for others in self.layers.values():
                for layer in others:
                    if layer.visible and layer not in layers:
                        layer.visible = False
            self._display.apply(image, layers)
            self._lower(layers)
            self._shown = layers
            self._anchor_to(layers[0])
            if not same or _extent(image) != _extent(session.image or image):
                self._placement().fit(self._viewer)
        finally:
            self._switching = False
        self._arrive(image)

    def _lower(self, layers: list[ImageLayer]) -> None:
        """Move an image that was opened over the plugin's results and examples under them."""
        stack = self._viewer.layers
        for layer in layers:
            if (place := place_for(stack, IMAGE)) < stack.index(layer):
                stack.move(stack.index(layer), place)

    def _show_channels(self, image: Image, displays: list[Display]) -> list[ImageLayer]:
        for managed in self._channels[len(displays) :]:
            managed.clear()
        layers = []
        for managed, (data, attributes) in zip(self._channels, displays, strict=False):
            look = PLAIN_LOOK | attributes
            layers.append(layer := managed.show(data, own_transform(image), **look))
            if image.dtype.kind == "f":
                layer.contrast_limits_range = attributes["contrast_limits"]
        return layers

    def _anchor_to(self, layer: ImageLayer | None) -> None:
        for name in TRANSFORM:
            if self._anchor is not None:
                self._anchor.events[name].disconnect(self._on_transform)
            if layer is not None:
                layer.events[name].connect(self._on_transform)
        self._anchor = layer

    def _placement(self) -> Placement:
        """Return where the image lies, in the units that napari gives the world.

        The layers that lie over the image follow those, so they have no say in them.
        """
        assert self._anchor is not None
        layers = self._viewer.layers
        others = [layer for layer in layers if (rank_of(layer) or IMAGE) == IMAGE]
        return Placement.of(self._anchor, layers.get_extent(others).units)

    def _arrive(self, image: Image, plane: int | None = None) -> None:
        placement, dims = self._placement(), self._viewer.dims
        self._switching = True  # Placing the other layers may move the sliders.
        try:
            plane = placement.plane_at(dims.point) if plane is None else plane
            self._session.arrive(image, plane, placement)
            self._slide_to(plane)
        finally:
            self._switching = False

    def _slide_to(self, plane: int) -> None:
        placement, dims = self._session.placement, self._viewer.dims
        assert placement
        if plane != placement.plane_at(dims.point):
            world = placement.to_world((*np.unravel_index(plane, placement.shape[:-2]), 0, 0))
            dims.set_point(range(-placement.ndim, -2), world[:-2])

    def _go_to(self, plane: int | None, point: Point | None) -> None:
        session, camera = self._session, self._viewer.scene.camera
        image, placement, dims = session.image, session.placement, self._viewer.dims
        assert image
        assert placement
        if plane is not None:
            self._slide_to(plane)
        if point is None:
            return
        world = placement.to_world((*np.unravel_index(session.plane, image.plane_shape), *point))
        if session.flat is None:
            dims.ndisplay = 2  # A place inside a volume is seen only on a section.
            dims.set_point(range(-placement.ndim, 0), world)
        (rows, columns), _ = placement.in_view(self._viewer)
        patch = max(patch_size(session.state, image))
        zoom = max(self._viewer.canvas.size) / (PATCHES_ACROSS * patch * placement.pixel_width)
        inside = rows.start <= point[0] < rows.stop and columns.start <= point[1] < columns.stop
        if not (session.flat and inside) or camera.zoom < zoom / 2:
            camera.center = tuple(world[placement.displayed(dims)])
            camera.zoom = max(camera.zoom, zoom)

    @property
    def _at_rest(self) -> bool:
        """Whether an image is shown, and what happens in the viewer is the user's doing."""
        shown = self._session.image is not None and self._anchor in self._viewer.layers
        return shown and not self._switching

    def _on_slider(self) -> None:
        session = self._session
        if self._at_rest and session.placement and not self._follow_units():
            plane = session.placement.plane_at(self._viewer.dims.point)
            if plane != session.plane or session.flat is None:
                session.arrive(session.image, plane, session.placement)

    def _follow_units_soon(self) -> None:
        self._session.jobs.soon(self._follow_units)

    def _follow_units(self) -> bool:
        """Stay on the same plane if the world's units have changed, and tell whether they have."""
        session = self._session
        if not (self._at_rest and session.image and session.placement):
            return False
        if (placement := self._placement()).units == session.placement.units:
            return False
        self._arrive(session.image, session.plane)
        placement.fit(self._viewer)
        return True

    def _on_turning(self) -> None:
        if self._at_rest:
            self._stand_ins.hide(self._shown)

    def _on_transform(self) -> None:
        if self._at_rest and self._session.image:
            self._arrive(self._session.image)

    def _on_visible(self, event: Any) -> None:
        layer = event.source
        if layer.visible and not self._switching and (name := self.image_of(layer)):
            self._session.show(name)
            if not layer.visible:  # It is of a channel that was hidden on the last image.
                layer.visible = True

    def _on_inserted(self, event: Any) -> None:
        if rank_of(event.value) is None:
            self._follow_units()

    def _on_removed(self, event: Any) -> None:
        self._session.settling.emit()
        self._follow_units_soon()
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
        with self._face_on():
            self._display.remember()
        self._anchor_to(None)
        self._session.arrive(None, 0, None)
        for managed in self._channels:
            managed.clear()

    def _on_opened(self) -> None:
        self._leave()
        self._display = DisplaySettings()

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
    return image.height, image.width, image.pixel_size, image.z_spacing, image.z_aspect
