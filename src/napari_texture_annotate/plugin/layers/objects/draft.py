"""The layer on which objects are marked, before they are added as examples."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray

from ....exchange.objects import area_legend
from ....images.pixel_set import PixelSet
from ....objects.lessons import PlaneTag
from ....project.state import Label, State
from ...session import Session
from .. import keys
from ..crop import WHOLE_PLANE, Crop, enclosing
from ..editable import EditableLabels, Stroke
from ..managed import DRAFT
from .selection import ObjectSelection

Step = list[tuple[str | None, PixelSet]]
"""What one use of a tool gave to each perceptual area, or with None took from them all."""


@dataclass
class _Steps:
    done: list[Step] = field(default_factory=list)
    undone: list[Step] = field(default_factory=list)


class Draft(EditableLabels):
    """The layer holds each perceptual area's number. Drafts of other planes and classes wait."""

    def __init__(self, session: Session, chosen: ObjectSelection) -> None:
        super().__init__(session, "New object", opacity=0.6, rank=DRAFT)
        self._chosen, self._in_use = chosen, False
        self._drafts: dict[PlaneTag, _Steps] = defaultdict(_Steps)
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
            self._session.say("Show a plane of an image, and add an object class first.")
            return
        self._session.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode

    def element_at(self, world: Any) -> tuple[int, int] | None:
        """Return the row and column of the layer at a position in the world, if it is there."""
        if not (self.crop and self.layer and self._session.flat):
            return None
        pixel = self._session.flat.to_pixel(world).round().astype(int)
        row, column = ((pixel - self.crop.origin) // self.crop.step).tolist()
        height, width = self.layer.data.shape
        return (row, column) if 0 <= row < height and 0 <= column < width else None

    def toggle(self, mask: NDArray[np.bool_]) -> None:
        """Give the elements of a mask to the chosen area or, if it has them all, take them away."""
        if (layer := self.layer) is not None and mask.shape == layer.data.shape:
            number = layer.selected_label
            layer.data_setitem(mask.nonzero(), 0 if (layer.data[mask] == number).all() else number)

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

    def add(self) -> None:
        """Make each object of the draft an example, with whatever of it lies out of view."""
        self._collect()
        crop = self.crop and self._around_draft(self.crop)
        values = np.zeros(crop.shape if crop else 0, np.uint16)
        if crop:
            self._draw(crop, values)
        if crop is None or not values.any():
            self._session.say("Mark the parts of one object first.")
            return
        from .marks import teach_marks  # It loads SciPy.

        with self._session.edit() as project:
            teach_marks(project, self._mark(crop), values[0], crop.origin, crop.step)
            self.clear()
            self._chosen.choose_area(self._areas[0])

    def clear(self) -> None:
        self._collect()
        if self.crop:
            self._drafts.pop(self._mark(self.crop), None)
            self._redraw()

    def _is_wanted(self, crop: Crop) -> bool:
        return self._in_use and crop.flat and self._kind in self._session.state.objects.classes

    def _legend(self) -> list[Label]:
        return list(area_legend(self._session.state, self._kind))

    def _selected(self) -> int:
        return self._areas.index(self._chosen.area) + 1 if self._chosen.area in self._areas else 1

    def _select(self, value: int) -> None:
        if 1 <= value <= len(self._areas):
            self._chosen.choose_area(self._areas[value - 1])

    def _store(self, crop: Crop, strokes: list[Stroke]) -> None:
        areas, steps = dict(enumerate((None, *self._areas))), self._drafts[self._mark(crop)]
        steps.done.append(
            [(areas[each.value], each.pixels) for each in strokes if each.value in areas]
        )
        steps.undone.clear()
        self._redraw(enclosing([each.pixels.bounds for each in strokes]))

    def _draw(self, crop: Crop, values: NDArray) -> None:
        for step in self._drafts[self._mark(crop)].done:
            for area, pixels in step:
                part, mask = pixels.locate(*crop.centres)
                values[0][part][mask] = self._areas.index(area) + 1 if area in self._areas else 0

    def _mark(self, crop: Crop) -> PlaneTag:
        return PlaneTag(crop.image.name, crop.planes[0], self._kind)

    def _around_draft(self, crop: Crop) -> Crop | None:
        """Return the crop that holds the whole draft, as finely as it was painted if that fits."""
        steps = self._drafts[self._mark(crop)].done
        if not (painted := [pixels for step in steps for area, pixels in step if area]):
            return None
        window = enclosing([pixels.bounds for pixels in painted])
        fitting = math.ceil(max(axis.stop - axis.start for axis in window) / WHOLE_PLANE)
        return replace(crop, window=window, step=max(min(p.step for p in painted), fitting))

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
            for mark, steps in drafts.items():
                kind = kinds.get(mark.kind, mark.kind)
                if mark.kind in old and kind in new:
                    areas = _renamed(old[mark.kind].areas, new[kind].areas)
                    for step in steps.done + steps.undone:
                        step[:] = [
                            (area and areas.get(area, area), pixels) for area, pixels in step
                        ]
                self._drafts[PlaneTag(mark.image, mark.plane, kind)] = steps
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
        steps = self._drafts[self._mark(self.crop)] if self.crop else _Steps()
        source, destination = (steps.done, steps.undone) if back else (steps.undone, steps.done)
        if source:
            destination.append(source.pop())
            self._redraw()
        elif back:
            self._session.undo()
        else:
            self._session.redo()


def _renamed(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """Pair each name that is gone with the new one that stands in its place."""
    return {
        was: now for was, now in zip(old, new, strict=False) if was not in new and now not in old
    }
