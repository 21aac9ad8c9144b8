"""The objects in view: found in the background, and shown as layers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Layer, Shapes
from psygnal import Signal

from ....exchange import objects
from ....features.depth import volume_of
from ....objects.detection import Detection
from ....objects.lessons import PlaneTag
from ....objects.pixels import holds
from ....project.finding import ObjectFinder
from ....project.state import State
from ...session import Session
from .. import keys
from ..label_style import layer_style
from ..managed import GUIDE, RESULT, ManagedLayer
from .answer import Answer, Crops, measure, search
from .trail import Lines

if TYPE_CHECKING:
    import pandas as pd

MAX_BOXES = 500
BOX_COLOURS = {"found": "#d040ff", "taught": "#00c060", "rejected": "#ff3b30", "picked": "#0080ff"}
BOX_DELAY = 0.1
"""Boxes are slow to draw, so they wait for a slider to rest."""


class DetectionLayers:
    changed = Signal()
    """`answer`, `shown` or `picked` has changed."""

    def __init__(self, session: Session, on_drag: Callable[..., Any]) -> None:
        """`on_drag` is given the mouse events on the layers."""
        self._session, self._on_drag = session, on_drag
        viewer, watch = session.viewer, self._watch
        self.parts = ManagedLayer(viewer, Labels, RESULT, watch, name="Parts", opacity=0.35)
        self.objects = ManagedLayer(viewer, Labels, RESULT, watch, name="Objects", opacity=1)
        self.boxes = ManagedLayer(
            viewer, Shapes, GUIDE, watch, name="Boxes", face_color="transparent"
        )
        self._frame = Lines(session, "Picked", BOX_COLOURS["picked"])
        self.answer: Answer | None = None
        self._picked = 0
        self._table: pd.DataFrame | None = None
        """The measurements of `answer`, which come after it so that they hold nothing up."""
        self._awaited: tuple[str, int, int] | None = None
        self._boxed: list[int] = []
        """Each box's object, or 0 if it is of something rejected."""
        self._contour = 0
        """The width of the objects' contours, while they cannot be shown."""
        session.edited.connect(self._on_edited)
        session.turning.connect(self._on_turning)
        session.moved.connect(self._on_moved)
        self._on_moved()

    @property
    def shown(self) -> objects.Numbered:
        """The objects as the plane in view shows them or, from the side or in 3D, all of them."""
        numbered, plane = self.answer.numbered if self.answer else [], self._session.plane
        if not self._session.flat:
            return numbered
        return [(number, seen) for number, each in numbered if (seen := each.at(plane))]

    @property
    def picked(self) -> Detection | None:
        return self.answer.numbered[self._picked - 1][1] if self.answer and self._picked else None

    def number_at(self, world: Any, ray: Any = None) -> int:
        """Return the smallest object at a position in the world, the first along a ray, or 0."""
        session, layer = self._session, self.objects.layer
        if session.flat:
            point = session.flat.to_pixel(world)
            under = [(d.pixels.area, number) for number, d in self.shown if holds(d.pixels, point)]
            return min(under)[1] if under else 0
        if not self.answer or layer is None:
            return 0
        displayed = list(session.viewer.dims.displayed)
        value = layer.get_value(world, view_direction=ray, dims_displayed=displayed, world=True)
        return int(value or 0)

    def pick_at(self, world: Any, ray: Any = None) -> None:
        self._pick(self.number_at(world, ray))

    def pick_number(self, image: str, plane: int, number: int) -> None:
        """Pick the object with this value in the Objects layer, once its plane is in view."""
        self._awaited = image, plane, number
        if self.answer and not self.is_outdated(self.answer.state):
            self._pick(self._picked)

    def _pick(self, number: int) -> None:
        session, awaited = self._session, self._awaited
        if awaited and (answer := self.answer) and awaited[0] == answer.crop.image.name:
            planes = (
                volume_of(answer.crop.image, session.plane) if answer.solid else [session.plane]
            )
            if awaited[1] in planes:
                number, self._awaited = awaited[2], None
        self._picked = number
        self._draw_boxes()
        self.changed.emit()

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

    def _on_turning(self) -> None:
        """napari has no contours in 3D, and warns of them."""
        if (layer := self.objects.layer) is not None and self._session.viewer.dims.ndisplay == 3:
            self._contour, layer.contour = layer.contour or self._contour, 0

    def _restore_contour(self) -> None:
        if (layer := self.objects.layer) is not None and self._contour and self._session.in_section:
            self._contour, layer.contour = 0, self._contour

    def _on_moved(self) -> None:
        session, answer = self._session, self.answer
        self._restore_contour()
        if answer and answer.crop == Crops.in_view(session)[answer.solid]:
            # As when the slider of a volume moves, which is on the layers whole.
            for managed in self.parts, self.objects:
                assert session.placement
                if managed.layer is not None:
                    managed.place(answer.crop.transform(session.placement))
            self._empty_boxes()
            session.jobs.soon(self._draw_boxes, BOX_DELAY)
            self.changed.emit()
            if not self.is_outdated(answer.state):
                return
        elif answer:
            # Emptied and not removed, since napari is slow to add layers.
            if (picked := self.picked) and picked.solid and not self.is_outdated(answer.state):
                self._awaited = self._awaited or (picked.image, picked.plane, self._picked)
            self.answer, self._picked = None, 0
            for managed in self.parts, self.objects:
                if managed.layer is not None:
                    managed.layer.data = np.zeros_like(managed.layer.data)
            self._empty_boxes()
            self.changed.emit()
        session.jobs.cancel("objects")
        session.jobs.soon(self._start)

    def _start(self) -> None:
        session = self._session
        state, image, crops = session.state, session.image, Crops.in_view(session)
        session.jobs.cancel("features")
        if image and any(crops) and image.name in state.images and ObjectFinder(state).kinds:
            work = partial(search, session.project.finder(state), crops, session.plane)
            session.jobs.start("objects", work, self._show, activity="Finding objects")
        else:
            session.jobs.cancel("objects")
            self._show(None)

    def _show(self, answer: Answer | None) -> None:
        session = self._session
        self.answer, self._picked, self._table = answer, 0, None
        if answer is None or session.placement is None:
            for managed in self.parts, self.objects, self.boxes, self._frame:
                managed.clear()
            self.changed.emit()
            return
        transform = answer.crop.transform(session.placement)
        legend = objects.part_legend(ObjectFinder(answer.state))
        self.parts.show(answer.parts, transform, multiscale=False, **layer_style(legend))
        old = self.objects.layer
        layer = self.objects.show(answer.objects, transform, multiscale=False, features={})
        if layer is not old:
            height, width = answer.crop.image.sizes[0]
            quick = height * width <= 1024**2  # Contours are slow on more.
            self._contour = (1 + max(height, width) // 400) * quick
            layer.opacity = layer.opacity if quick or old is not None else 0.3
            self._restore_contour()
        self._pick(0)
        work = partial(measure, session.project.finder(answer.state), answer)
        session.jobs.start("features", work, partial(self._show_table, answer), quiet=True)

    def _show_table(self, answer: Answer, table: pd.DataFrame) -> None:
        if answer is self.answer and answer.numbered:
            self._table = table
            if (layer := self.objects.layer) is not None:
                layer.features = table
            self._label_boxes()

    def _label_boxes(self) -> None:
        layer = self.boxes.layer
        if layer is not None and self._table is not None and self._boxed:
            table = self._table.set_index("index").reindex(self._boxed).reset_index(names="object")
            layer.features = table.fillna({"class": "(rejected)"})

    def _empty_boxes(self) -> None:
        self._boxed = []
        if self.boxes.layer is not None and len(self.boxes.layer.data):
            self.boxes.layer.data = []

    def _draw_boxes(self) -> None:
        session, answer = self._session, self.answer
        self._frame_picked()
        if not (answer and session.flat):
            self._empty_boxes()
            return
        shown = [e for at, e in enumerate(self.shown) if at < MAX_BOXES or e[0] == self._picked]
        kinds = [
            "picked" if number == self._picked else "taught" if each.taught else "found"
            for number, each in shown
        ]
        lessons, name = answer.state.objects, answer.crop.image.name
        tags = {lessons.pooled(PlaneTag(name, session.plane, kind)) for kind in lessons.classes}
        rejected = [each for tag in sorted(tags) for each in lessons.on(tag) if each.rejected]
        bounds = [d.pixels.bounds for _, d in shown] + [each.pixels.bounds for each in rejected]
        self._boxed = [number for number, _ in shown] + [0] * len(rejected)
        layer = self.boxes.show([], session.flat.transform(), **self._box_layout())
        if bounds:
            kinds += ["rejected"] * len(rejected)
            width = max(answer.crop.image.sizes[0]) / 500
            layer.add_rectangles(
                [np.array([(y.start, x.start), (y.stop, x.stop)]) - 0.5 for y, x in bounds],
                edge_color=[BOX_COLOURS[kind] for kind in kinds],
                edge_width=[width * (3 if kind == "picked" else 1) for kind in kinds],
                face_color="transparent",
            )
            self._label_boxes()

    def _frame_picked(self) -> None:
        """Draw the edges of the picked object's box, where Boxes cannot: from the side or in 3D."""
        session, picked = self._session, self.picked
        placement, dims = session.placement, session.viewer.dims
        if session.flat or not (placement and picked and picked.voxels):
            self._frame.clear()
            return
        bounds = dict(zip("ZYX", picked.voxels.bounds, strict=True))
        axes, displayed = picked.source.plane_axes + "YX", placement.displayed(dims)
        ends = [
            (bounds[axis].start - 0.5, bounds[axis].stop - 0.5) if at in displayed else (here,)
            for at, (axis, here) in enumerate(
                zip(axes, placement.index_at(dims.point), strict=True)
            )
        ]
        pairs = np.array(list(combinations(product(*ends), 2)))
        edges = pairs[(pairs[:, 0] != pairs[:, 1]).sum(axis=1) == 1]
        self._frame.draw(edges[:, 0], edges[:, 1])

    def _box_layout(self) -> dict[str, int]:
        return {"ndim": 2} if self.boxes.layer is None else {}

    def _watch(self, layer: Layer) -> None:
        layer.mouse_drag_callbacks.append(self._on_drag)
        keys.bind_common(layer, self._session)
        # napari unlocks a layer with each new array and change of view, and an edit would be lost.
        layer.events.editable.connect(lambda event: setattr(event.source, "editable", False))
        layer.editable = False
