"""The layer on which objects are marked, before they are added as examples."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray

from ....exchange.objects import area_legend
from ....images.pixel_set import PixelSet
from ....objects.proposing.prompt import Proposal
from ....project.state import Label, State
from ...session import Session
from .. import keys
from ..crop import WHOLE_PLANE, Crop, enclosing
from ..editable import EditableLabels, Stroke
from ..managed import DRAFT
from .selection import ObjectSelection

Step = list[tuple[str | None, int, PixelSet]]
"""What one use of a tool gave in each plane to a perceptual area, or with None took from all."""


@dataclass
class _Steps:
    done: list[Step] = field(default_factory=list)
    undone: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class DraftTarget:
    """A `proposals.Target`, whose versions are the latest steps of a draft."""

    steps: _Steps
    area: str | None
    redraw: Callable[[], None]

    def version(self) -> Step | None:
        return self.steps.done[-1] if self.steps.done else None

    def put(self, proposal: Proposal, version: Step | None) -> None:
        while self.version() is not version:
            self.steps.done.pop()
        self.steps.done.append([(self.area, proposal.plane, proposal.pixels)])
        self.steps.undone.clear()
        self.redraw()


class Draft(EditableLabels):
    """The layer holds each perceptual area's number. Drafts of other images and classes wait."""

    all_axes = True

    def __init__(self, session: Session, chosen: ObjectSelection) -> None:
        super().__init__(session, "New object", opacity=0.6, rank=DRAFT)
        self._chosen, self._in_use = chosen, False
        self._drafts: dict[tuple[str, str], _Steps] = defaultdict(_Steps)
        """By image and class."""
        self._kind, self._areas = "", tuple[str, ...]()
        """What the layer's numbers stand for, which follows `chosen` once strokes are stored."""
        self.made.connect(self._bind_keys)
        session.edited.connect(self._on_edited)
        session.opened.connect(self._on_opened)
        session.viewer.layers.events.removed.connect(self._on_removed)
        chosen.changed.connect(self._follow_choice)

    def take(self, mode: str) -> None:
        """Select the layer in a mode."""
        self._in_use = True
        self._follow_choice()
        if (layer := self.layer) is None:
            self._session.say("Show an image, and add an object class first.")
            return
        self._session.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode

    @property
    def face(self) -> Crop | None:
        """The part of `crop` that is the plane in view, if that is seen face on."""
        if not (self.crop and self._session.flat):
            return None
        at = np.unravel_index(self._session.plane, self.crop.image.plane_shape)
        return replace(self.crop, ranges=tuple(range(i, i + 1) for i in at), all_axes=False)

    def element_at(self, world: Any) -> tuple[int, int] | None:
        """Return the row and column of `face` at a position in the world, if it is there."""
        if not (self.crop and self.layer and self._session.flat):
            return None
        pixel = self._session.flat.to_pixel(world).round().astype(int)
        row, column = ((pixel - self.crop.origin) // self.crop.step).tolist()
        height, width = self.crop.shape[1:]
        return (row, column) if 0 <= row < height and 0 <= column < width else None

    def toggle(self, mask: NDArray[np.bool_]) -> None:
        """Give a mask of `face` to the chosen area or, if it has all of it, take it away."""
        if (layer := self.layer) is not None and mask.shape == layer.data.shape[-2:]:
            number, elements = layer.selected_label, self._in_layer(mask)
            layer.data_setitem(elements, 0 if (layer.data[elements] == number).all() else number)

    def sweep(self, regions: NDArray, event: Any) -> Iterator[None]:
        """Follow a drag, marking each region on its way or, if the first is marked, unmarking."""
        layer, last = self.layer, self.element_at(event.position)
        if layer is None or last is None:
            return
        number = layer.selected_label
        number *= not (layer.data[self._in_layer(regions == regions[last])] == number).all()
        with layer.block_history():
            while event.type != "mouse_release":
                now = self.element_at(event.position) or last
                steps = max(abs(now[0] - last[0]), abs(now[1] - last[1])) + 1
                way = np.linspace(last, now, steps).round().astype(int)
                passed = np.isin(regions, regions[*way.T], kind="table")
                layer.data_setitem(self._in_layer(passed), number)
                last = now
                yield

    def target(self) -> DraftTarget:
        """Return what gives proposed outlines to the chosen area of this draft."""
        self._collect()
        return DraftTarget(self._steps, self._chosen.area, self._redraw)

    def add(self) -> None:
        """Make each object of the draft an example, with whatever of it lies out of view."""
        self._collect()
        steps, kind = self._steps.done, self._kind
        painted = [(plane, pixels) for step in steps for area, plane, pixels in step if area]
        if not (self.crop and painted):
            self._session.say("Mark the parts of one object first.")
            return
        from .marks import runs, teach_marks  # It loads SciPy.

        image, crop = self.crop.image, _around(self.crop, [pixels for _, pixels in painted])
        with self._session.edit() as project:
            solid = project.state.objects.is_solid(image, kind)
            for planes in runs(image, {plane for plane, _ in painted}, solid=solid):
                values = np.zeros((len(planes), *crop.shape[1:]), np.uint8)
                self._paint(values, {plane: at for at, plane in enumerate(planes)}, crop.centres)
                if values.any():
                    teach_marks(project, image, kind, values, planes, crop.origin, crop.step)
            self.clear()
            self._chosen.choose_area(self._areas[0])

    def clear(self) -> None:
        self._collect()
        self._steps.done.clear()
        self._steps.undone.clear()
        self._redraw()

    @property
    def _steps(self) -> _Steps:
        return self._drafts[self.crop.image.name, self._kind] if self.crop else _Steps()

    def _in_layer(self, mask: NDArray[np.bool_]) -> tuple[NDArray, ...]:
        assert self.crop
        rows, columns = mask.nonzero()
        at = np.unravel_index(self.crop.depths[self._session.plane], self.crop.layer_shape[:-2])
        return *(np.full_like(rows, index) for index in at), rows, columns

    def _is_wanted(self, crop: Crop) -> bool:
        return self._in_use and self._kind in self._session.state.objects.classes

    def _legend(self) -> list[Label]:
        return list(area_legend(self._session.state, self._kind))

    def _selected(self) -> int:
        return self._areas.index(self._chosen.area) + 1 if self._chosen.area in self._areas else 1

    def _select(self, value: int) -> None:
        if 1 <= value <= len(self._areas):
            self._chosen.choose_area(self._areas[value - 1])

    def _store(self, crop: Crop, strokes: list[Stroke]) -> None:
        areas, steps = dict(enumerate((None, *self._areas))), self._steps
        steps.done.append(
            [(areas[s.value], s.plane, s.pixels) for s in strokes if s.value in areas]
        )
        steps.undone.clear()
        self._redraw(enclosing([each.pixels.bounds for each in strokes]))

    def _draw(self, crop: Crop, values: NDArray) -> None:
        self._paint(values, crop.depths, crop.centres)

    def _paint(self, values: NDArray, depths: Mapping[int, int], grid: list[NDArray]) -> None:
        for area, plane, pixels in chain.from_iterable(self._steps.done):
            if plane in depths:
                part, mask = pixels.locate(*grid)
                number = self._areas.index(area) + 1 if area in self._areas else 0
                values[depths[plane]][part][mask] = number

    def _follow_choice(self) -> None:
        self._collect()
        definition, before = self._chosen.definition, (self._kind, self._areas)
        self._kind, self._areas = self._chosen.kind, definition.areas if definition else ()
        if self.layer is None or before != (self._kind, self._areas):
            self.restore()
        else:
            self._restyle()

    def _on_edited(self, before: State) -> None:
        """Keep the drafts of classes and areas that were renamed."""
        old, new = before.objects.classes, self._session.state.objects.classes
        if old is not new:
            kinds = _renamed(list(old), list(new))
            drafts, self._drafts = self._drafts, defaultdict(_Steps)
            for (image, was), steps in drafts.items():
                kind = kinds.get(was, was)
                if was in old and kind in new:
                    areas = _renamed(old[was].areas, new[kind].areas)
                    for step in steps.done + steps.undone:
                        step[:] = [(a and areas.get(a, a), at, pixels) for a, at, pixels in step]
                self._drafts[image, kind] = steps
            self._follow_choice()
            self._redraw()

    def _on_opened(self) -> None:
        self._drafts.clear()
        self._in_use = False

    def _on_removed(self, event: Any) -> None:
        self._in_use &= not self._managed.holds(event.value)

    def _bind_keys(self, layer: Labels) -> None:
        keys.bind(layer, "A", self.add)
        keys.bind(layer, "Control-Z", partial(self._travel, back=True))
        keys.bind(layer, "Control-Shift-Z", partial(self._travel, back=False))
        keys.bind_digits(layer, lambda index: self._select(index + 1))

    def _travel(self, *, back: bool) -> None:
        """Undo or redo a step of the draft or, where there is none, an edit of the project."""
        self._collect()
        steps = self._steps
        source, destination = (steps.done, steps.undone) if back else (steps.undone, steps.done)
        if source:
            destination.append(source.pop())
            self._redraw()
        elif back:
            self._session.undo()
        else:
            self._session.redo()


def _around(crop: Crop, painted: list[PixelSet]) -> Crop:
    """Return the crop that holds some marks, as finely as they were painted if that fits."""
    window = enclosing([pixels.bounds for pixels in painted])
    fitting = math.ceil(max(axis.stop - axis.start for axis in window) / WHOLE_PLANE)
    return replace(crop, window=window, step=max(min(p.step for p in painted), fitting))


def _renamed(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """Pair each name that is gone with the new one that stands in its place."""
    return {
        was: now for was, now in zip(old, new, strict=False) if was not in new and now not in old
    }
