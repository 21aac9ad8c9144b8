"""Detections in the plane in view: found in the background, and shown as three layers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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


def search(finder: ObjectFinder, name: str, plane: int, progress: Progress) -> Answer:
    state, image = finder.state, finder.state.image(name)
    detections = [each for _, each in objects.numbered(finder, name, plane, progress)]
    step = math.ceil(max(image.sizes[0]) / LONGEST)
    whole, parts = (
        labels(finder, name).every(step).plane(plane)
        for labels in (objects.object_labels, objects.part_labels)
    )
    whole = whole.astype(np.min_scalar_type(len(detections)))
    return Answer(state, name, plane, detections, step, whole, parts)


def measure(finder: ObjectFinder, name: str, plane: int, progress: Progress) -> pd.DataFrame:
    """Return the features of the layers, with a row for each object in a plane."""
    import pandas as pd

    rows = objects.object_rows(finder, name, [plane], progress)
    table = pd.DataFrame(rows, columns=objects.object_columns(finder, [name]))
    table = table.iloc[:, objects.KEY_COLUMNS.index("object") :].round(3)
    if finder.state.image(name).pixel_size is None:
        return table.loc[:, ~table.columns.str.endswith(("_um", "_um2"))]
    return table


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
        self._table: pd.DataFrame | None = None
        """The measurements of `answer`, which come after it so that they hold nothing up."""
        self._awaited: tuple[str, int, int] | None = None
        self._boxed: list[int] = []
        """Each box's row of that table, or -1 if it is of something rejected."""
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

    def pick_number(self, image: str, plane: int, number: int) -> None:
        """Pick the object with this value in the Objects layer, once its plane is in view."""
        answer, self._awaited = self.answer, (image, plane, number)
        if answer and not self.is_outdated(answer.state):
            self._pick_awaited(answer)
            self._draw_boxes(answer)
            self.changed.emit()

    def _pick_awaited(self, answer: Answer) -> None:
        if self._awaited and self._awaited[:2] == (answer.image, answer.plane):
            self.picked, self._awaited = answer.detections[self._awaited[2] - 1], None

    def is_outdated(self, before: State) -> bool:
        """Tell whether the objects may have changed since an earlier state."""
        state = self._session.state
        painted = any(each.label for each in state.objects.classes.values())
        return (painted and state is not before) or any(
            getattr(state, a) is not getattr(before, a) for a in ("objects", "regions", "images")
        )

    def _on_edited(self, before: State) -> None:
        if self.is_outdated(before):
            self._awaited = None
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
        session.jobs.cancel("features")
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
        self.answer, self.picked, self._table = answer, None, None
        self._pick_awaited(answer)
        # Each element is the first pixel of its square, but is drawn over all of it.
        transform = flat.transform(step=answer.step)
        legend = objects.part_legend(ObjectFinder(answer.state))
        self.parts.show(answer.parts, transform, multiscale=False, **layer_style(legend))
        fresh = self.objects.layer is None
        layer = self.objects.show(answer.objects, transform, multiscale=False, features={})
        if fresh and answer.objects.size <= 1024**2:  # Contours are slow on more.
            layer.contour = 1 + max(answer.objects.shape) // 400
        elif fresh:
            layer.opacity = 0.3
        self._draw_boxes(answer)
        self.changed.emit()
        finder = self._session.project.finder(answer.state)
        work = partial(measure, finder, answer.image, answer.plane)
        self._session.jobs.start("features", work, partial(self._show_table, answer), quiet=True)

    def _show_table(self, answer: Answer, table: pd.DataFrame) -> None:
        if answer is self.answer:
            self._table = table
            if (layer := self.objects.layer) is not None:
                layer.features = table.rename(columns={"object": "index"})
            self._label_boxes()

    def _label_boxes(self) -> None:
        layer = self.boxes.layer
        if layer is not None and self._table is not None and self._boxed:
            table = self._table.reindex(self._boxed).reset_index(drop=True)
            layer.features = table.fillna({"class": "(rejected)"})

    def _draw_boxes(self, answer: Answer) -> None:
        assert self._session.flat
        numbers = [n for n, d in enumerate(answer.detections) if n < MAX_BOXES or d is self.picked]
        shown = [answer.detections[number] for number in numbers]
        kinds = ["picked" if d is self.picked else "taught" if d.taught else "found" for d in shown]
        rejected = [
            each
            for each in answer.state.objects.specimens
            if each.rejected and (each.image, each.plane) == (answer.image, answer.plane)
        ]
        bounds = [each.pixels.bounds for each in shown] + [each.pixels.bounds for each in rejected]
        self._boxed = numbers + [-1] * len(rejected)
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
            self._label_boxes()

    def _box_layout(self) -> dict[str, int]:
        return {"ndim": 2} if self.boxes.layer is None else {}

    def _watch(self, layer: Layer) -> None:
        layer.mouse_drag_callbacks.append(self._on_drag)
        keys.bind_common(layer, self._session)
        # napari unlocks a layer with each new array and change of view, and an edit would be lost.
        layer.events.editable.connect(lambda event: setattr(event.source, "editable", False))
        layer.editable = False
