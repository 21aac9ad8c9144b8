"""Detections in the plane in view: found in the background, and shown as three layers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Layer, Shapes
from numpy.typing import NDArray
from psygnal import Signal

from ....exchange import objects
from ....objects.detection import Detection
from ....objects.pixels import holds
from ....parallel import Progress
from ....project.finding import ObjectFinder
from ....project.state import State
from ...session import Session
from .. import keys
from ..label_style import layer_style
from ..managed import GUIDE, RESULT, ManagedLayer

if TYPE_CHECKING:
    import pandas as pd

LONGEST = 4096
"""A longer plane's objects are drawn at a coarser step. Exports have every pixel."""
MAX_BOXES = 500
BOX_COLOURS = {"found": "#d040ff", "taught": "#00c060", "rejected": "#ff3b30", "picked": "#0080ff"}


@dataclass(frozen=True, eq=False)
class Answer:
    state: State
    image: str
    plane: int
    detections: list[Detection]
    step: int
    objects: NDArray
    parts: NDArray
    table: pd.DataFrame


def search(finder: ObjectFinder, name: str, plane: int, progress: Progress) -> Answer:
    import pandas as pd

    state, image = finder.state, finder.state.image(name)
    detections = [each for _, each in objects.numbered(finder, name, plane, progress)]
    step = math.ceil(max(image.sizes[0]) / LONGEST)
    whole, parts = (
        labels(finder, name).every(step).plane(plane)
        for labels in (objects.object_labels, objects.part_labels)
    )
    rows = objects.object_rows(finder, name, [plane])
    table = pd.DataFrame(rows, columns=objects.object_columns(finder, [name]))
    table = table.iloc[:, objects.KEY_COLUMNS.index("object") :].round(3)
    if image.pixel_size is None:
        table = table.loc[:, ~table.columns.str.endswith(("_um", "_um2"))]
    whole = whole.astype(np.min_scalar_type(len(detections)))
    return Answer(state, name, plane, detections, step, whole, parts, table)


class DetectionLayers:
    changed = Signal()
    """`answer` or `picked` has changed."""

    def __init__(self, session: Session, on_drag: Callable[..., Any]) -> None:
        """`on_drag` is given the mouse events on the layers."""
        self._session, self._on_drag = session, on_drag
        viewer, watch = session.viewer, self._watch
        self.parts = ManagedLayer(viewer, Labels, RESULT, watch, name="Parts", opacity=0.35)
        self.objects = ManagedLayer(viewer, Labels, RESULT, watch, name="Objects", opacity=1)
        self.boxes = ManagedLayer(
            viewer, Shapes, GUIDE, watch, name="Boxes", face_color="transparent"
        )
        self.answer: Answer | None = None
        self.picked: Detection | None = None
        session.edited.connect(self._on_edited)
        session.moved.connect(self._on_moved)
        self._on_moved()

    def pick_at(self, world: Any) -> None:
        """Pick the smallest detection at a position in the world, or none."""
        if self.answer and self._session.flat:
            point = self._session.flat.to_pixel(world)
            under = (each for each in self.answer.detections if holds(each.pixels, point))
            self.picked = min(under, key=lambda each: each.pixels.area, default=None)
            self._draw_boxes(self.answer)
            self.changed.emit()

    def _on_edited(self, before: State) -> None:
        state = self._session.state
        if any(each.label for each in state.objects.classes.values()) or any(
            getattr(state, a) is not getattr(before, a) for a in ("objects", "regions", "images")
        ):
            self._session.jobs.soon(self._start)

    def _on_moved(self) -> None:
        session, answer = self._session, self.answer
        if answer and (answer.image, answer.plane) != (
            session.image and session.image.name,
            session.plane,
        ):
            # Emptied and not removed, since napari is slow to add layers.
            self.answer = self.picked = None
            for managed in self.parts, self.objects:
                if managed.layer is not None:
                    managed.layer.data = np.zeros_like(managed.layer.data)
            if self.boxes.layer is not None:
                self.boxes.layer.data = []
            self.changed.emit()
        session.jobs.cancel("objects")
        session.jobs.soon(self._start)

    def _start(self) -> None:
        session = self._session
        state, image, plane = session.state, session.image, session.plane
        if image and session.flat and image.name in state.images and ObjectFinder(state).kinds:
            session.jobs.start(
                "objects",
                lambda progress: search(session.project.finder(state), image.name, plane, progress),
                self._show,
                activity="Finding objects",
            )
            return
        session.jobs.cancel("objects")
        self.answer = self.picked = None
        for managed in self.parts, self.objects, self.boxes:
            managed.clear()
        self.changed.emit()

    def _show(self, answer: Answer) -> None:
        if not (flat := self._session.flat):
            return
        self.answer, self.picked = answer, None
        # Each element is the first pixel of its square, but is drawn over all of it.
        transform = flat.transform(step=answer.step)
        legend = objects.part_legend(ObjectFinder(answer.state))
        parts = self.parts.show(answer.parts, transform, multiscale=False, **layer_style(legend))
        features = answer.table.rename(columns={"object": "index"})
        fresh = self.objects.layer is None
        layer = self.objects.show(answer.objects, transform, multiscale=False, features=features)
        layer.editable = parts.editable = False
        if fresh and answer.objects.size <= 1024**2:  # Contours are slow on more.
            layer.contour = 1 + max(answer.objects.shape) // 400
        elif fresh:
            layer.opacity = 0.3
        self._draw_boxes(answer)
        self.changed.emit()

    def _draw_boxes(self, answer: Answer) -> None:
        assert self._session.flat
        shown = answer.detections[:MAX_BOXES]
        kinds = ["picked" if d is self.picked else "taught" if d.taught else "found" for d in shown]
        rejected = [
            each
            for each in answer.state.objects.specimens
            if each.rejected and (each.image, each.plane) == (answer.image, answer.plane)
        ]
        bounds = [each.pixels.bounds for each in shown] + [each.pixels.bounds for each in rejected]
        layer = self.boxes.show([], self._session.flat.transform(), **self._box_layout())
        if bounds:
            kinds += ["rejected"] * len(rejected)
            width = max(answer.objects.shape) * answer.step / 500
            layer.add_rectangles(
                [np.array([(y.start, x.start), (y.stop, x.stop)]) - 0.5 for y, x in bounds],
                edge_color=[BOX_COLOURS[kind] for kind in kinds],
                edge_width=[width * (3 if kind == "picked" else 1) for kind in kinds],
                face_color="transparent",
            )
            table = answer.table[:MAX_BOXES].reindex(range(len(bounds)))
            layer.features = table.fillna({"class": "(rejected)"})
        layer.editable = False

    def _box_layout(self) -> dict[str, int]:
        return {"ndim": 2} if self.boxes.layer is None else {}

    def _watch(self, layer: Layer) -> None:
        layer.mouse_drag_callbacks.append(self._on_drag)
        keys.bind_common(layer, self._session)
