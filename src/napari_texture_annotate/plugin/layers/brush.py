"""The Labels layer on which examples are painted."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from psygnal import Signal

from ...features.resolution import patch_window
from ...images import Image
from ...images.pixel_set import PixelSet, Window
from ...project.project import Project
from ...project.state import Example, Label, State
from ..session import Session
from . import keys
from .editable import Strokes
from .label_style import ensure_label, example_colour, label_of, layer_style
from .managed import INPUT, ManagedLayer

WHOLE_PLANE = 2560
"""A plane up to this long is painted on whole. On a larger one the crop follows the view."""
FOLLOW_DELAY = 0.06


@dataclass(frozen=True)
class Crop:
    """The part of a plane that the layer lies over, with `step` pixels to an element's side."""

    image: Image
    plane: int
    window: Window
    step: int

    @property
    def origin(self) -> tuple[int, int]:
        return self.window[0].start, self.window[1].start

    @property
    def centres(self) -> list[NDArray]:
        """For Y and X, the pixel in the middle of each element."""
        return [np.arange(a.start, a.stop, self.step) + self.step // 2 for a in self.window]

    def holds(self, window: Window) -> bool:
        pairs = zip(self.window, window, strict=True)
        return all(mine.start <= other.start and other.stop <= mine.stop for mine, other in pairs)

    def elements(self, window: Window) -> Window:
        """Return the elements that a window of pixels touches."""
        rows, columns = (
            slice(max((part.start - start) // self.step, 0), -((start - part.stop) // self.step))
            for part, start in zip(window, self.origin, strict=True)
        )
        return rows, columns


class Brush:
    """Keeps the painted layer and the project's examples equal, whichever of them changes.

    The layer holds a label's value where it is an example, and minus that where it is a negative.
    """

    made = Signal(object)
    """There is a new layer."""

    def __init__(self, session: Session) -> None:
        self.whole_patches = False
        """Whether the brush marks each patch that it touches, whole."""
        self._session = session
        self._managed = ManagedLayer(
            session.viewer, Labels, INPUT, self._watch, name="Examples", opacity=1
        )
        self._crop: Crop | None = None
        self._examples: list[Example] = []
        self._drawn = np.zeros((0, 0), np.int8)
        """`_examples` on the crop. Wherever the layer differs, the user has painted."""
        self._labels: list[Label] = []
        self._strokes = Strokes(session.jobs, self._collect)
        self._has_history = False
        session.settling.connect(self._collect)
        session.edited.connect(self._on_edited)
        session.moved.connect(self.restore)
        session.chosen.connect(self._on_chosen)
        camera = session.viewer.scene.camera
        for event in camera.events.center, camera.events.zoom, session.viewer.canvas.events.size:
            event.connect(self._on_camera)

    @property
    def layer(self) -> Labels | None:
        return self._managed.layer

    def restore(self) -> None:
        """Lay the crop over what is in view, making the layer again if it was deleted."""
        self._collect()
        session = self._session
        if not (session.image and session.placement):
            self._crop = None
            self._managed.clear()
            return
        self._crop = crop = self._fitting_crop(session.image)
        self._drawn = np.zeros([len(axis) for axis in crop.centres], self._dtype())
        self._examples = self._examples_on(crop)
        self._draw(crop, self._examples)
        transform = session.placement.flat.transform(crop.origin, crop.step)
        layer = self._managed.show(self._drawn.copy(), transform, multiscale=False)
        layer.brush_size = layer.brush_size  # napari does not resize the cursor on a new scale.
        self._forget_history(layer)
        self._on_chosen()
        self._strokes.take()

    def _watch(self, layer: Labels) -> None:
        layer.events.paint.connect(self._on_paint)
        layer.events.selected_label.connect(self._on_selected_label)
        self._strokes.watch(layer)
        keys.bind_common(layer, self._session)
        self._labels = []
        layer.mode = "paint"
        self._session.viewer.layers.selection.active = layer
        self.made.emit(layer)

    # From the layer to the project.

    def _on_paint(self) -> None:
        self._has_history = True

    def _collect(self) -> None:
        """Make an edit of all that differs between the layer and the project."""
        layer, crop, touched = self.layer, self._crop, self._strokes.take()
        if layer is None or crop is None or not touched:
            return
        painted = np.asarray(layer.data)
        if painted.shape != self._drawn.shape:
            self._session.warn(
                f"The examples layer needs shape {self._drawn.shape}, not {painted.shape}."
            )
        elif changed := PixelSet.crop(painted != self._drawn):
            with self._session.edit() as project:
                for code, pixels in self._by_code(painted, changed, crop):
                    self._teach(project, crop, code, pixels, layer.mode == "paint")
        self._show_drawn()

    def _by_code(
        self, painted: NDArray, changed: PixelSet, crop: Crop
    ) -> Iterator[tuple[int, PixelSet]]:
        """Split the changed elements by what they now hold."""
        box = painted[changed.bounds]
        top, left = np.multiply(changed.origin, crop.step) + crop.origin
        for code in np.unique(box[changed.mask]).tolist():
            if pixels := PixelSet.crop(changed.mask & (box == code), (top, left), crop.step):
                yield code, pixels

    def _teach(
        self, project: Project, crop: Crop, code: int, pixels: PixelSet, brushed: bool
    ) -> None:
        name, plane = crop.image.name, crop.plane
        if code == 0:
            pixels = _with_margin(pixels, self._drawn, crop)
            project.erase(name, pixels.mask, origin=pixels.origin, step=pixels.step, plane=plane)
            return
        label = ensure_label(project, abs(code))
        # Paint replaces what lay under it, but for labels that may share a pixel with this one.
        labels = project.labels.values()
        rivals = [o.name for o in labels if o == label or not (o.overlaps or label.overlaps)]
        for piece in (
            _patches(project, crop, pixels) if self.whole_patches and brushed else [pixels]
        ):
            where: dict[str, Any] = {"origin": piece.origin, "step": piece.step, "plane": plane}
            project.erase(name, piece.mask, labels=rivals, **where)
            project.add_example(name, label.name, mask=piece.mask, negative=code < 0, **where)

    def _on_selected_label(self, event: Any) -> None:
        if code := int(event.source.selected_label):
            self._session.choose(abs(code), negative=code < 0)

    # From the project to the layer.

    def _on_edited(self, before: State) -> None:
        crop = self._crop
        if crop is None or self.layer is None:
            return
        examples = self._examples_on(crop)
        changed = set(examples) ^ set(self._examples)
        self._examples = examples
        self._on_chosen()
        if changed:
            self._draw(crop, changed)
            self._show_drawn()

    def _on_chosen(self) -> None:
        session, layer = self._session, self.layer
        if layer is None:
            return
        if self._dtype() != self._drawn.dtype:
            self.restore()
            return
        labels = [*session.state.labels.values()]
        labels += [] if session.label else [label_of(session.state, session.value)]
        if labels != self._labels:
            self._labels = labels
            # A new colormap makes the layer announce its selected label, which is out of date.
            with layer.events.selected_label.blocker(self._on_selected_label):
                style = layer_style([*labels, *map(_negated, labels)], zero="no example")
                for key, value in style.items():
                    setattr(layer, key, value)
        layer.selected_label = -session.value if session.negative else session.value

    def _dtype(self) -> np.dtype:
        values = (label.value for label in self._session.state.labels.values())
        # Twice the room that the values need, which napari wants for the length of the colormap.
        return np.min_scalar_type(-2 - 2 * max([self._session.value, *values]))

    def _examples_on(self, crop: Crop) -> list[Example]:
        here = self._session.examples_on(crop.image.name, crop.plane)
        return [each for each in here if not each.outline and each.pixels.meets(crop.window)]

    def _draw(self, crop: Crop, changed: Iterable[Example]) -> None:
        """Draw again the box around these examples, which have come or gone."""
        bounds = [each.pixels.bounds for each in changed]
        if not bounds:
            return
        rows, columns = (
            slice(min(part.start for part in parts), max(part.stop for part in parts))
            for parts in zip(*bounds, strict=True)
        )
        self._drawn[crop.elements((rows, columns))] = 0
        around = (
            slice(rows.start - crop.step, rows.stop + crop.step),
            slice(columns.start - crop.step, columns.stop + crop.step),
        )
        centres = crop.centres
        for example in self._examples:
            if example.pixels.meets(around):
                part, mask = example.pixels.locate(*centres)
                code = -example.value if example.negative else example.value
                self._drawn[part][mask] = code
                side = max(example.pixels.mask.shape) * example.pixels.step
                if side < 2 * crop.step and crop.step > 1 and not mask.any():
                    # It falls between the elements' centres, and should be seen all the same.
                    self._drawn[crop.elements(example.pixels.bounds)] = code

    def _show_drawn(self) -> None:
        layer = self.layer
        if layer is None:
            return
        if layer.data.shape != self._drawn.shape or layer.data.dtype != self._drawn.dtype:
            layer.data = self._drawn.copy()
        elif np.array_equal(layer.data, self._drawn):
            return
        else:
            layer.data[...] = self._drawn
            layer.refresh(extent=False)
        self._forget_history(layer)
        self._strokes.take()

    def _forget_history(self, layer: Labels) -> None:
        """Drop the layer's own undo steps, which no longer fit its data."""
        if self._has_history:
            mode, self._has_history = layer.mode, False
            layer.editable = False
            layer.editable = True
            layer.mode = mode

    # Following the view over a large plane.

    def _on_camera(self) -> None:
        if self._crop and max(self._crop.image.sizes[0]) > WHOLE_PLANE:
            self._session.jobs.soon(self._follow, FOLLOW_DELAY)

    def _follow(self) -> None:
        crop = self._crop
        if crop is None or self.layer is None:
            return
        view, step = self._view()
        if self._strokes.pressed:
            self._on_camera()
        elif step != crop.step or not crop.holds(view):
            self.restore()

    def _view(self) -> tuple[Window, int]:
        """Return the pixels in view, and the step at which an element is one or two on screen."""
        assert self._session.placement
        view, density = self._session.placement.in_view(self._session.viewer)
        return view, 2 ** max(math.ceil(math.log2(density)), 0)

    def _fitting_crop(self, image: Image) -> Crop:
        whole = slice(0, image.height), slice(0, image.width)
        if max(image.sizes[0]) <= WHOLE_PLANE:
            return Crop(image, self._session.plane, whole, 1)
        view, step = self._view()
        margin = max(part.stop - part.start for part in view) // 4
        rows, columns = (
            slice(max(part.start - margin, 0) // step * step, min(part.stop + margin, limit.stop))
            for part, limit in zip(view, whole, strict=True)
        )
        return Crop(image, self._session.plane, (rows, columns), step)


def _negated(label: Label) -> Label:
    colour = example_colour(label, negative=True)
    return replace(label, name=f"not {label.name}", value=-label.value, colour=colour)


def _patches(project: Project, crop: Crop, pixels: PixelSet) -> list[PixelSet]:
    """Return each patch that some of the pixels lie in."""
    patches: list[PixelSet] = []
    ys, xs = (np.arange(part.start, part.stop, pixels.step) for part in pixels.bounds)
    left = pixels.mask.copy()
    while left.any():
        row, column = np.unravel_index(left.argmax(), left.shape)
        point = int(ys[row]), int(xs[column])
        rows, columns = patch_window(project.settings, project.images, crop.image, point)
        size = rows.stop - rows.start, columns.stop - columns.start
        patches.append(PixelSet(np.ones(size, bool), (rows.start, columns.start)))
        left[patches[-1].locate(ys, xs)[0]] = False
    return patches


def _with_margin(erased: PixelSet, drawn: NDArray, crop: Crop) -> PixelSet:
    """Extend an erasure over the empty elements beside it, which may hide finer pixels."""
    if crop.step == 1:
        return erased
    from scipy.ndimage import binary_dilation

    mask = erased.sample(*crop.centres)
    grown = binary_dilation(mask, np.ones((3, 3), bool), mask=drawn == 0)
    return PixelSet.crop(grown, crop.origin, crop.step) or erased
