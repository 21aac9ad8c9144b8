"""Labels layers that the user paints on: examples, object drafts and finished images."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from psygnal import Signal

from ...images.pixel_set import PixelSet, Window
from ...project.state import Label
from ..session import Session
from . import keys
from .crop import WHOLE_PLANE, Crop
from .label_style import layer_style
from .managed import PAINTED, ManagedLayer

FOLLOW_DELAY = 0.06


class Stroke(NamedTuple):
    """Pixels of one plane of the image that were given one value. 0 erases."""

    value: int
    plane: int
    pixels: PixelSet


class EditableLabels(ABC):
    """Keeps a Labels layer equal to what a subclass stores, whichever of them changes.

    The layer lies over a `Crop` of the image. Wherever it differs from what was drawn on it, the
    user has painted, by whichever tool, and the subclass is handed that as strokes.
    """

    made = Signal(object)
    """There is a new layer."""
    restored = Signal()
    """`crop` or `layer` may be another one."""

    whole_plane: float = WHOLE_PLANE
    all_axes = False
    """Whether the layer has all of a stack's axes in every view, as napari's 3D brush needs."""
    zero = "unlabelled"
    """The name of the value 0."""

    def __init__(self, session: Session, name: str, opacity: float, rank: int = PAINTED) -> None:
        self.crop: Crop | None = None
        self._session, self._name = session, name
        self._managed = ManagedLayer(
            session.viewer, Labels, rank, self._watch, name=name, opacity=opacity
        )
        self._drawn = np.zeros((0, 0, 0), np.int8)
        self._styled_as: list[Label] | None = None
        self._touched = self._has_history = False
        session.settling.connect(self._collect)
        session.moved.connect(self._on_moved)
        session.panned.connect(self._on_panned)

    @abstractmethod
    def _draw(self, crop: Crop, values: NDArray) -> None:
        """Put what is stored into zeros of `crop.shape`."""

    @abstractmethod
    def _store(self, crop: Crop, strokes: list[Stroke]) -> None:
        """Keep what was painted, and call `_redraw`. Whatever is not drawn then is taken back."""

    @abstractmethod
    def _legend(self) -> list[Label]:
        """Return the name and colour of each value that the layer may hold."""

    @abstractmethod
    def _selected(self) -> int:
        """Return the value that the brush should paint."""

    @abstractmethod
    def _select(self, value: int) -> None:
        """Follow the user, who chose a value in napari's own controls."""

    def _is_wanted(self, crop: Crop) -> bool:
        return True

    @property
    def layer(self) -> Labels | None:
        return self._managed.layer

    def restore(self) -> None:
        """Lay the layer over what is in view, making it again if it was deleted."""
        self._collect()
        old, self.crop = self.crop, self._crop_in_view()
        if self.crop is None:
            self._managed.clear()
        else:
            self._drawn = np.zeros(self.crop.shape, self._dtype())
            self._draw(self.crop, self._drawn)
            layer = self._show(self.crop, same_place=self.crop == old)
            layer.brush_size = layer.brush_size  # napari does not resize the cursor on a new scale.
            self._restyle()
        self.restored.emit()

    def _crop_in_view(self) -> Crop | None:
        layer = self.layer
        ball = layer.brush_size // 2 if layer is not None and layer.n_edit_dimensions > 2 else 0
        crop = Crop.in_view(self._session, self.whole_plane, int(ball) if self.all_axes else None)
        return crop if crop and self._is_wanted(crop) else None

    def _on_moved(self) -> None:
        crop, placement = self.crop, self._session.placement
        if crop and placement and self.layer is not None and crop == self._crop_in_view():
            self._managed.place(crop.transform(placement))
            self.layer.brush_size = self.layer.brush_size
        else:
            self.restore()

    def _on_brush(self) -> None:
        old, new = self.crop, self._crop_in_view()
        if old and new and (old.ranges != new.ranges or (not new.flat and old != new)):
            self.restore()

    def _watch(self, layer: Labels) -> None:
        if self.all_axes:
            layer.events.n_edit_dimensions.connect(self._on_brush)
            layer.events.brush_size.connect(self._on_brush)
        layer.events.paint.connect(self._on_paint)
        layer.events.set_data.connect(self._look_again)
        layer.events.selected_label.connect(self._on_selected_label)
        layer.mouse_drag_callbacks.append(self._on_drag)
        keys.bind_common(layer, self._session)
        self._styled_as = None
        self.made.emit(layer)

    # From the layer to the store.

    def _on_drag(self, layer: Labels, event: Any) -> Iterator[None]:
        self._session.press(True)
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self._session.press(False)
            self._session.jobs.soon(self._collect_when_released)

    def _on_paint(self) -> None:
        self._has_history = True
        self._look_again()

    def _look_again(self) -> None:
        # Later, since some tools announce their change before they make it.
        self._touched = True
        self._session.jobs.soon(self._collect_when_released)

    def _collect_when_released(self) -> None:
        if not self._session.painting:
            self._collect()

    def _collect(self) -> None:
        layer, crop = self.layer, self.crop
        touched, self._touched = self._touched, False
        if layer is None or crop is None or not touched:
            return
        if layer.data.shape != crop.layer_shape:
            self._session.warn(
                f"The {self._name} layer needs shape {crop.layer_shape}, not {layer.data.shape}."
            )
        elif strokes := list(self._strokes(crop, np.asarray(layer.data).reshape(crop.shape))):
            self._store(crop, strokes)
        elif isinstance(layer.data, np.ndarray) and layer.data.dtype == self._drawn.dtype:
            return  # As whenever a slider has moved.
        if crop is self.crop:
            self._show(crop)

    def _strokes(self, crop: Crop, painted: NDArray) -> Iterator[Stroke]:
        changes = painted != self._drawn
        for depth in np.flatnonzero(changes.any(axis=(1, 2))):
            changed = PixelSet.crop(changes[depth])
            assert changed
            box = painted[depth][changed.bounds]
            top, left = np.multiply(changed.origin, crop.step) + crop.origin
            for value in np.unique(box[changed.mask]).tolist():
                if pixels := PixelSet.crop(changed.mask & (box == value), (top, left), crop.step):
                    yield from (Stroke(value, plane, pixels) for plane in crop.slabs[depth])

    def _on_selected_label(self, event: Any) -> None:
        if value := int(event.source.selected_label):
            self._select(value)

    # From the store to the layer.

    def _redraw(self, window: Window | None = None) -> None:
        """Show what is stored now: in a window of pixels, or everywhere."""
        if (crop := self.crop) is not None and self.layer is not None:
            elements = crop.elements(window or crop.window)
            values = self._drawn[:, *elements]
            values[...] = 0
            self._draw(crop.part(elements), values)
            self._show(crop)

    def _restyle(self) -> None:
        """Follow `_legend` and `_selected`."""
        if (layer := self.layer) is None:
            return
        if self._dtype() != self._drawn.dtype:
            self.restore()
            return
        # A new colormap makes the layer announce its selected label, which is out of date.
        with layer.events.selected_label.blocker(self._on_selected_label):
            if (legend := self._legend()) != self._styled_as:
                self._styled_as = legend
                for key, value in layer_style(legend, self.zero).items():
                    setattr(layer, key, value)
            layer.selected_label = self._selected()

    def _dtype(self) -> np.dtype:
        largest = max(abs(self._selected()), *(label.value for label in self._legend()), 0)
        # Twice the room that the values need, which napari wants for the length of the colormap.
        return np.min_scalar_type(-2 - 2 * largest)

    def _show(self, crop: Crop, *, same_place: bool = True) -> Labels:
        assert self._session.placement
        values, old = self._drawn.reshape(crop.layer_shape), self.layer
        stale = self._has_history and not (same_place and old and np.array_equal(old.data, values))
        layer = self._managed.write(values, crop.transform(self._session.placement))
        if stale:
            # This drops the layer's own undo steps, which no longer fit its data.
            mode, layer.editable = layer.mode, False
            layer.editable, layer.mode, self._has_history = True, mode, False
        self._touched = False
        return layer

    # Following the view over a large plane.

    def _on_panned(self) -> None:
        if self.crop and self.crop.flat and max(self.crop.image.sizes[0]) > self.whole_plane:
            self._session.jobs.soon(self._follow_view, FOLLOW_DELAY)

    def _follow_view(self) -> None:
        crop, flat = self.crop, self._session.flat
        if self._session.painting:
            self._on_panned()
        elif crop and flat and self.layer and not crop.serves(*flat.in_view(self._session.viewer)):
            self.restore()
