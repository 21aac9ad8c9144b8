"""The layer on which one object is marked, before it is added as an example."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from psygnal import Signal

from ....exchange.objects import area_legend
from ....images.pixel_set import PixelSet
from ....objects.lessons import PlaneTag
from ...session import Session
from .. import keys
from ..brush import WHOLE_PLANE, Crop
from ..label_style import layer_style
from ..managed import INPUT, ManagedLayer
from .selection import ObjectSelection


class Draft:
    """The layer holds each perceptual area's number. Drafts of other planes and classes wait."""

    laid = Signal()
    """`crop` or `layer` is another one."""

    def __init__(
        self, session: Session, chosen: ObjectSelection, on_drag: Callable[..., Any]
    ) -> None:
        """`on_drag` is given the mouse events on the layer."""
        self._session, self._chosen, self._on_drag = session, chosen, on_drag
        self._managed = ManagedLayer(
            session.viewer, Labels, INPUT, self._watch, name="New object", opacity=0.6
        )
        self.crop: Crop | None = None
        self._mark: PlaneTag | None = None
        self._areas: tuple[str, ...] = ()
        self._waiting: dict[PlaneTag, dict[str, PixelSet]] = {}
        session.moved.connect(self._follow)
        session.edited.connect(self._follow)
        session.opened.connect(self._forget)
        chosen.changed.connect(self._follow)

    @property
    def layer(self) -> Labels | None:
        return self._managed.layer

    def take(self, mode: str) -> None:
        """Select the layer in a mode. On a large plane, an empty one first moves to the view."""
        if self.layer is None or not self.layer.data.any():
            self._lay()
        if (layer := self.layer) is None:
            self._session.say("Open an image and add an object class first.")
            return
        self._session.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode

    def element_at(self, world: Any) -> tuple[int, int] | None:
        """Return the row and column of the layer at a position in the world, if it is there."""
        if not (self.crop and self.layer and self._session.placement):
            return None
        pixel = self._session.placement.flat.to_pixel(world).round().astype(int)
        row, column = ((pixel - self.crop.origin) // self.crop.step).tolist()
        height, width = self.layer.data.shape
        return (row, column) if 0 <= row < height and 0 <= column < width else None

    def toggle(self, mask: NDArray[np.bool_]) -> None:
        """Give the elements of a mask to the chosen area or, if it has them all, take them away."""
        if (layer := self.layer) is not None and mask.shape == layer.data.shape:
            number = layer.selected_label
            layer.data_setitem(mask.nonzero(), 0 if (layer.data[mask] == number).all() else number)

    def add(self) -> None:
        """Make the draft an example."""
        layer, crop, mark = self.layer, self.crop, self._mark
        if layer is None or crop is None or mark is None or not layer.data.any():
            self._session.say("Mark the parts of one object first.")
            return
        masks = {area: layer.data == number for number, area in enumerate(self._areas, 1)}
        place: dict[str, Any] = {"plane": mark.plane, "origin": crop.origin, "step": crop.step}
        with self._session.edit() as project:
            project.add_object(mark.image, mark.kind, masks, **place)
            self.clear()
            self._chosen.choose_area(self._areas[0])

    def clear(self) -> None:
        if (layer := self.layer) is not None:
            self._show(np.zeros_like(layer.data))

    def _follow(self) -> None:
        if self.layer is None:
            return
        definition = self._chosen.definition
        image = self.crop and self.crop.image
        now = self._chosen.mark, definition and definition.areas, self._session.image
        if now != (self._mark, self._areas, image):
            self._lay()
        elif self.crop and self._session.placement:
            crop = self.crop
            self._managed.place(self._session.placement.flat.transform(crop.origin, crop.step))
        self._style()

    def _forget(self) -> None:
        self._waiting.clear()
        self._managed.clear()
        self.crop = self._mark = None

    def _lay(self) -> None:
        session, definition = self._session, self._chosen.definition
        if self._mark and self.crop and (layer := self.layer) is not None:
            place = self.crop.origin, self.crop.step
            cut = {a: PixelSet.crop(layer.data == n, *place) for n, a in enumerate(self._areas, 1)}
            self._waiting[self._mark] = {area: pixels for area, pixels in cut.items() if pixels}
        self._mark = mark = self._chosen.mark
        if not (definition and mark and session.image and session.placement):
            self.crop = self._mark = None
            self._managed.clear()
        else:
            self._areas, waiting = definition.areas, self._waiting.pop(mark, {})
            self.crop = crop = self._fitting_crop(list(waiting.values()))
            data = np.zeros([len(axis) for axis in crop.centres], np.uint8)
            for number, area in enumerate(self._areas, 1):
                if area in waiting:
                    data[waiting[area].sample(*crop.centres)] = number
            self._show(data)
            self._style()
        self.laid.emit()

    def _fitting_crop(self, waiting: list[PixelSet]) -> Crop:
        session = self._session
        assert session.image
        assert session.placement
        windows = [(slice(0, session.image.height), slice(0, session.image.width))]
        if max(session.image.sizes[0]) > WHOLE_PLANE:
            windows = [each.bounds for each in waiting]
            windows.append(session.placement.in_view(session.viewer)[0])
        rows, columns = (
            slice(min(part.start for part in parts), max(part.stop for part in parts))
            for parts in zip(*windows, strict=True)
        )
        step = math.ceil(max(axis.stop - axis.start for axis in (rows, columns)) / WHOLE_PLANE)
        return Crop(session.image, session.plane, (rows, columns), step)

    def _show(self, data: NDArray) -> None:
        assert self.crop
        assert self._session.placement
        transform = self._session.placement.flat.transform(self.crop.origin, self.crop.step)
        layer = self._managed.show(data, transform, multiscale=False)
        # This drops the layer's own undo steps, which no longer fit its data.
        mode, layer.editable = layer.mode, False
        layer.editable, layer.mode = True, mode

    def _style(self) -> None:
        if (layer := self.layer) is not None and (area := self._chosen.area):
            with layer.events.selected_label.blocker(self._on_selected_label):
                for key, value in layer_style(
                    area_legend(self._session.state, self._chosen.kind)
                ).items():
                    setattr(layer, key, value)
                layer.selected_label = self._areas.index(area) + 1

    def _watch(self, layer: Labels) -> None:
        layer.mouse_drag_callbacks.append(self._on_drag)
        layer.events.selected_label.connect(self._on_selected_label)
        keys.bind(layer, "A", self.add)
        keys.bind(layer, "PageUp", lambda: self._session.turn(-1))
        keys.bind(layer, "PageDown", lambda: self._session.turn(1))
        keys.bind(layer, "Control-Z", lambda: self._travel(layer.undo, self._session.undo))
        keys.bind(layer, "Control-Shift-Z", lambda: self._travel(layer.redo, self._session.redo))

    def _travel(self, in_layer: Callable[[], None], in_project: Callable[[], None]) -> None:
        """Undo or redo a stroke of the draft or, where there is none, an edit of the project."""
        assert self.layer is not None
        before = self.layer.data.copy()
        in_layer()
        if np.array_equal(before, self.layer.data):
            in_project()

    def _on_selected_label(self, event: Any) -> None:
        if 1 <= (number := event.source.selected_label) <= len(self._areas):
            self._chosen.choose_area(self._areas[number - 1])

    def sweep(self, regions: NDArray, event: Any) -> Iterator[None]:
        """Follow a drag, marking each region on its way or, if the first is marked, unmarking."""
        layer, last = self.layer, self.element_at(event.position)
        if layer is None or last is None:
            return
        number = layer.selected_label
        number *= not (layer.data[regions == regions[last]] == number).all()
        with layer.block_history():
            while event.type != "mouse_release":
                now = self.element_at(event.position) or last
                steps = max(abs(now[0] - last[0]), abs(now[1] - last[1])) + 1
                way = np.linspace(last, now, steps).round().astype(int)
                passed = np.isin(regions, regions[*way.T], kind="table")
                layer.data_setitem(passed.nonzero(), number)
                last = now
                yield
