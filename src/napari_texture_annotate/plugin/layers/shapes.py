"""The Shapes layer on which examples are drawn as rectangles, ellipses and polygons."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np
from napari.layers import Shapes
from numpy.typing import NDArray
from psygnal import Signal

from ...errors import InputError
from ...images import Image
from ...images.pixel_set import PixelSet
from ...images.rasterising import rasterise
from ...project.project import Project
from ...project.state import Example, Outline, State
from ..scales import mark_step
from ..session import Session
from . import keys
from .brush import paint
from .label_style import ensure_label, example_colour, label_of, signed_value
from .managed import SHAPES, ManagedLayer

KINDS = get_args(get_type_hints(Outline)["kind"])
FINISHED = ("added", "changed", "removed")
FACE_OPACITY = {False: "55", True: "aa"}
"""For positives and negatives, as the last two digits of a colour."""


class Drawing(NamedTuple):
    outline: Outline
    code: int
    """The label's value, or minus that for a negative."""

    @classmethod
    def of(cls, example: Example) -> Drawing:
        assert example.outline
        return cls(example.outline, signed_value(example))


class ShapeExamples:
    """Keeps the shapes of the plane in view equal to the project's, whichever of them changes."""

    made = Signal(object)
    """There is a new layer."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._managed = ManagedLayer(
            session.viewer, Shapes, SHAPES, self._watch, name="Shapes", opacity=1
        )
        self._where: tuple[Image, int] | None = None
        self._touched = self._drawing = False
        session.settling.connect(self._collect)
        session.edited.connect(self._on_edited)
        session.moved.connect(self._on_moved)
        session.chosen.connect(self._on_chosen)

    @property
    def layer(self) -> Shapes | None:
        return self._managed.layer

    def restore(self) -> None:
        """Show the project's shapes, making the layer if there is none."""
        session = self._session
        image, placement = session.image, session.flat or session.placement
        if not (image and placement and session.in_section):
            return
        self._where = (image, session.plane) if session.flat else None
        transform = placement.transform()
        if self.layer is None or self.layer.ndim != placement.ndim:
            features = {"label": np.zeros(0, int)}
            self._managed.show(None, transform, ndim=placement.ndim, features=features)
        layer = self.layer
        assert layer is not None
        self._managed.place(transform)
        drawings = self._stored()
        colours = [self._colours(drawing.code) for drawing in drawings]
        layer.data = []
        if drawings:
            layer.add(
                [np.array(drawing.outline.vertices) for drawing in drawings],
                shape_type=[drawing.outline.kind for drawing in drawings],
                edge_color=[edge for edge, _ in colours],
                face_color=[face for _, face in colours],
                edge_width=self._edge_width(),
            )
        layer.features = {"label": np.array([drawing.code for drawing in drawings], int)}
        self._touched = self._drawing = False
        self._on_chosen()

    def _watch(self, layer: Shapes) -> None:
        layer.events.data.connect(self._on_data)
        layer.events.set_data.connect(self._look_again)  # All that says a shape went to the front.
        keys.bind_common(layer, self._session)
        self.made.emit(layer)

    def _examples(self) -> list[Example]:
        if self._where is None:
            return []
        image, plane = self._where
        return [
            e for e in self._session.state.examples if (e.image, e.plane) == (image.name, plane)
        ]

    def _stored(self) -> list[Drawing]:
        return [_rounded(Drawing.of(each)) for each in self._examples() if each.outline]

    def _drawn(self, layer: Shapes) -> list[Drawing]:
        """Return the layer's shapes from the back to the front."""
        shapes = zip(
            layer.z_index, layer.shape_type, layer.data, layer.features["label"], strict=False
        )
        return [
            _rounded(Drawing(Outline(kind, vertices), int(code)))
            for _, kind, vertices, code in sorted(shapes, key=lambda shape: shape[0])
        ]

    def _on_data(self, event: Any) -> None:
        self._drawing = event.action not in FINISHED
        self._look_again()

    def _look_again(self) -> None:
        self._touched = True
        self._session.jobs.soon(self._collect)

    def _collect(self) -> None:
        """Make the project's shapes those of the layer, in the same order."""
        layer = self.layer
        if layer is None or self._drawing or not self._touched:
            return
        self._touched = False
        if self._where is None:
            self._paint_shapes(layer)
        elif (drawn := self._drawn(layer)) != self._stored():
            step = mark_step(self._session)
            with self._session.edit() as project:
                _replace_shapes(project, *self._where, self._examples(), drawn, step)
            if self._drawn(layer) != self._stored():
                self.restore()

    def _paint_shapes(self, layer: Shapes) -> None:
        """Turn the shapes of a side view into paint, since an outline belongs to one plane."""
        image, drawn = self._session.image, zip(layer.shape_type, layer.data, strict=True)
        shapes = list(zip(drawn, layer.features["label"], strict=False))
        if image and shapes:
            self.restore()
            with self._session.edit() as project:
                for (kind, vertices), code in shapes:
                    paint(project, image, int(code), _across_planes(image, kind, vertices))

    def _on_edited(self, before: State) -> None:
        layer, labels = self.layer, self._session.state.labels
        if layer is None:
            stale = any(each.outline for each in set(self._examples()) - set(before.examples))
        elif self._drawing or self._where is None:
            stale = before.examples is not self._session.state.examples
        else:
            recoloured = any(label not in labels.values() for label in before.labels.values())
            stale = recoloured or self._drawn(layer) != self._stored()
        if stale:
            self.restore()

    def _on_moved(self) -> None:
        session = self._session
        self._where = (session.image, session.plane) if session.image and session.flat else None
        if not session.in_section:
            self._managed.clear()
        elif self.layer is not None or self._stored():
            self.restore()

    def _on_chosen(self) -> None:
        session, layer = self._session, self.layer
        if layer is None or self._drawing:
            return
        code = signed_value(session)
        layer.selected_data = set()  # Or napari would restyle the selected shapes.
        layer.feature_defaults = {"label": [code]}
        layer.current_edge_color, layer.current_face_color = self._colours(code)
        layer.current_edge_width = self._edge_width()

    def _colours(self, code: int) -> tuple[str, str]:
        """Return the edge and the face: a negative is dark inside its label's outline."""
        label, negative = label_of(self._session.state, abs(code)), code < 0
        return label.colour, example_colour(label, negative) + FACE_OPACITY[negative]

    def _edge_width(self) -> float:
        placement, camera = self._session.placement, self._session.viewer.scene.camera
        assert placement
        return max(2 / (camera.zoom * placement.pixel_width), 0.5)


def _rounded(drawing: Drawing) -> Drawing:
    """Return a drawing as napari would hold it, in single precision."""
    vertices = np.array(drawing.outline.vertices, np.float32).tolist()
    return Drawing(Outline(drawing.outline.kind, tuple(map(tuple, vertices))), drawing.code)


def _replace_shapes(
    project: Project, image: Image, plane: int, old: list[Example], drawn: list[Drawing], step: int
) -> None:
    """Give a plane's examples these shapes. One that was moved or edited keeps its depth."""
    unmatched: dict[Drawing, list[Example]] = defaultdict(list)
    for example in old:
        if example.outline:
            unmatched[_rounded(Drawing.of(example))].append(example)
    shapes = [
        unmatched[each].pop(0) if unmatched[each] else _example(project, image, plane, each, step)
        for each in drawn
    ]
    gone = [example for examples in unmatched.values() for example in examples]
    deleted, queue = set(gone[len(set(shapes) - set(old)) :]), iter(shapes)
    new = [next(queue) if each.outline else each for each in old if each not in deleted]
    new += queue
    # Later examples lie on top, so all from the first difference on are added again.
    start = next((at for at, each in enumerate(old) if [each] != new[at : at + 1]), len(old))
    project.remove_examples(old[start:])
    project.add_examples(new[start:])


def _across_planes(image: Image, kind: str, vertices: NDArray) -> dict[int, PixelSet]:
    """Return by plane the pixels of a shape that is flat along all axes but two."""
    _check_kind(kind)
    shape, spans = (*image.plane_shape, *image.sizes[0]), np.ptp(vertices, axis=0)
    first, second = axes = sorted(np.argsort(spans)[-2:])
    pixels = rasterise(kind, vertices[:, axes], (shape[first], shape[second]))
    at = vertices[0].round().astype(int)
    if pixels is None or not all(0 <= at[a] < n for a, n in enumerate(shape) if a not in axes):
        raise InputError(f"The shape holds no pixel of image {image.name!r}.")
    box = [slice(index, index + 1) for index in at]
    for axis, part in zip(axes, pixels.bounds, strict=True):
        box[axis] = slice(part.start, min(part.stop, shape[axis]))
    mask = pixels.within((box[first], box[second])).reshape([a.stop - a.start for a in box])
    planes = np.arange(image.planes).reshape(image.plane_shape)[*box[:-2]].ravel().tolist()
    masks = zip(planes, mask.reshape(-1, *mask.shape[-2:]), strict=True)
    corner = box[-2].start, box[-1].start
    return {plane: kept for plane, each in masks if (kept := PixelSet.crop(each, corner))}


def _check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"A {kind} has no inside: draw a rectangle, ellipse or polygon.")


def _example(project: Project, image: Image, plane: int, drawing: Drawing, step: int) -> Example:
    outline, code = drawing
    _check_kind(outline.kind)
    pixels = rasterise(outline.kind, outline.vertices, image.sizes[0], min_step=step)
    if pixels is None:
        raise InputError(f"The shape holds no pixel of image {image.name!r}.")
    value = ensure_label(project, abs(code)).value
    return Example(image.name, plane, value, code < 0, pixels, outline)
