"""The Labels layer on which examples are painted."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...features.resolution import patch_pixels
from ...images.pixel_set import PixelSet
from ...project.overlaps import settle
from ...project.project import Project
from ...project.state import Example, Label, State
from ..scales import as_zoomed
from ..session import Session
from .crop import Crop, enclosing
from .editable import EditableLabels, Stroke
from .label_style import ensure_label, example_colour, label_of, signed_value


class Brush(EditableLabels):
    """The layer holds a label's value where it is an example, and minus that for a negative."""

    zero = "no example"

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Examples", opacity=1)
        self.whole_patches = False
        """Whether the brush marks each patch that it touches, whole."""
        self._examples: list[Example] = []
        """Those that reach into the crop, in their order."""
        self.restored.connect(self._list_examples)
        session.edited.connect(self._on_edited)
        session.chosen.connect(self._restyle)

    def _legend(self) -> list[Label]:
        session = self._session
        labels = [*session.state.labels.values()]
        labels += [] if session.label else [label_of(session.state, session.value)]
        return [*labels, *map(_negated, labels)]

    def _selected(self) -> int:
        return signed_value(self._session)

    def _select(self, value: int) -> None:
        self._session.choose(abs(value), negative=value < 0)

    def _store(self, crop: Crop, strokes: list[Stroke]) -> None:
        patches = self.whole_patches and self.layer is not None and self.layer.mode == "paint"
        zoomed = as_zoomed(self._session) if patches else None
        with self._session.edit() as project:
            for value, plane, pixels in strokes:
                if value == 0:
                    pixels = _with_margin(pixels, self._drawn[0], crop)
                    project.erase(crop.image.name, pixels.mask, **_where(plane, pixels))
                else:
                    for piece in _patches(zoomed, crop, pixels) if zoomed else [pixels]:
                        _paint(project, crop.image.name, Stroke(value, plane, piece))

    def _draw(self, crop: Crop, values: NDArray) -> None:
        by_plane = defaultdict(list)
        for example in self._examples_in(crop):
            if pixels := _elements(example.pixels, crop):
                by_plane[example.plane].append(replace(example, pixels=pixels))
        for plane, picture in zip(crop.planes, values, strict=True):
            examples, counted = by_plane[plane], None
            if crop.flat and any(each.outline for each in examples):
                # Shapes have their own layer, under this one. So paint that they cover is left out.
                counted = settle(tuple(examples), self._session.state.labels).examples
                examples = [each for each in examples if not each.outline]
            for example in examples:
                bounds, mask = example.pixels.bounds, example.pixels.mask
                if counted is not None:
                    mask = mask & _still_counting(example, counted)
                picture[bounds][mask] = signed_value(example)

    def _examples_in(self, crop: Crop) -> list[Example]:
        name, planes = crop.image.name, set(crop.planes)
        here = (e for e in self._session.state.examples if e.image == name and e.plane in planes)
        return [each for each in here if each.pixels.meets(crop.window)]

    def _list_examples(self) -> None:
        self._examples = self._examples_in(self.crop) if self.crop else []

    def _on_edited(self, before: State) -> None:
        old = self._examples
        self._list_examples()
        changed = set(old) ^ set(self._examples)
        stayed = [
            [each for each in order if each not in changed] for order in (old, self._examples)
        ]
        self._restyle()
        if stayed[0] != stayed[1] or before.labels is not self._session.state.labels:
            self._redraw()
        elif changed:
            self._redraw(enclosing([each.pixels.bounds for each in changed]))


def _negated(label: Label) -> Label:
    colour = example_colour(label, negative=True)
    return replace(label, name=f"not {label.name}", value=-label.value, colour=colour)


def _where(plane: int, pixels: PixelSet) -> dict[str, Any]:
    return {"origin": pixels.origin, "step": pixels.step, "plane": plane}


def _paint(project: Project, image: str, stroke: Stroke) -> None:
    """Replace the paint under a stroke, but for labels that may share a pixel with its own."""
    label, where = ensure_label(project, abs(stroke.value)), _where(stroke.plane, stroke.pixels)
    labels = project.labels.values()
    rivals = [
        each.name for each in labels if each == label or not (each.overlaps or label.overlaps)
    ]
    project.erase(image, stroke.pixels.mask, labels=rivals, **where)
    project.add_example(
        image, label.name, mask=stroke.pixels.mask, negative=stroke.value < 0, **where
    )


def _elements(pixels: PixelSet, crop: Crop) -> PixelSet | None:
    """Return the elements of a crop that show some pixels."""
    part, mask = pixels.locate(*crop.centres)
    if crop.step > 1 and max(pixels.mask.shape) * pixels.step < 2 * crop.step and not mask.any():
        # They fall between the elements' centres, and should be seen all the same.
        part = crop.elements(pixels.bounds)
        mask = np.ones(crop.part(part).shape[1:], bool)
    return PixelSet.crop(mask, (part[0].start, part[1].start))


def _still_counting(example: Example, counted: tuple[Example, ...]) -> NDArray[np.bool_]:
    """Tell where, in an example's box, examples of its label and sign are not covered."""
    mask = np.zeros_like(example.pixels.mask)
    grid = [np.arange(axis.start, axis.stop) for axis in example.pixels.bounds]
    for other in counted:
        if signed_value(other) == signed_value(example) and other.pixels.meets(
            example.pixels.bounds
        ):
            part, inside = other.pixels.locate(*grid)
            mask[part] |= inside
    return mask


def _patches(state: State, crop: Crop, pixels: PixelSet) -> list[PixelSet]:
    """Return each patch that some of the pixels lie in."""
    patches: list[PixelSet] = []
    ys, xs = (np.arange(part.start, part.stop, pixels.step) for part in pixels.bounds)
    left = pixels.mask.copy()
    while left.any():
        row, column = np.unravel_index(left.argmax(), left.shape)
        patches.append(patch_pixels(state, crop.image, (int(ys[row]), int(xs[column]))))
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
