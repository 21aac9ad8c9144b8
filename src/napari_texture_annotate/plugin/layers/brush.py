"""The Labels layer on which examples are painted."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...features.resolution import patch_pixels
from ...images import Image
from ...images.pixel_set import PixelSet
from ...project.overlaps import settle
from ...project.project import Project
from ...project.state import Example, Label, State
from ..scales import as_zoomed
from ..session import Session
from .crop import Crop, enclosing
from .display import display_order
from .editable import EditableLabels, Stroke
from .label_style import ensure_label, example_colour, label_of, signed_value


class Brush(EditableLabels):
    """The layer holds a label's value where it is an example, and minus that for a negative."""

    all_axes = True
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
        by_value = defaultdict[int, dict[int, PixelSet]](dict)
        for value, plane, pixels in strokes:
            drawn = self._drawn[crop.depths[plane]]
            by_value[value][plane] = pixels if value else _with_margin(pixels, drawn, crop)
        with self._session.edit() as project:
            for value, by_plane in by_value.items():
                if not (zoomed and value):
                    paint(project, crop.image, value, by_plane)
                    continue
                for plane, pixels in by_plane.items():
                    for patch in _patches(zoomed, crop, pixels):
                        paint(project, crop.image, value, {plane: patch})

    def _draw(self, crop: Crop, values: NDArray) -> None:
        by_plane = defaultdict(list)
        for example in self._examples_in(crop):
            if pixels := _elements(example.pixels, crop):
                by_plane[example.plane].append(replace(example, pixels=pixels))
        for plane, examples in by_plane.items():
            picture, counted = values[crop.depths[plane]], None
            if crop.flat and any(each.outline for each in examples):
                # Shapes have their own layer, under this one. So paint that they cover is left out.
                counted = settle(tuple(examples), self._session.state.labels).examples
            for example in examples:
                bounds, mask = example.pixels.bounds, example.pixels.mask
                if counted is None:
                    picture[bounds][mask] = signed_value(example)
                elif not example.outline:
                    mask = mask & _still_counting(example, counted)
                    picture[bounds][mask] = signed_value(example)

    def _examples_in(self, crop: Crop) -> list[Example]:
        name, planes = crop.image.name, crop.depths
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


def paint(project: Project, image: Image, code: int, by_plane: dict[int, PixelSet]) -> None:
    """Give pixels that lie on one grid a signed value, or with 0 erase them.

    The paint under them goes, but for labels that may share a pixel with the new one.
    """
    mask, where = _as_box(image, by_plane)
    if code == 0:
        project.erase(image.name, mask, **where)
        return
    label = ensure_label(project, abs(code))
    labels = project.labels.values()
    rivals = [
        each.name for each in labels if each == label or not (each.overlaps or label.overlaps)
    ]
    project.erase(image.name, mask, labels=rivals, **where)
    project.add_example(image.name, label.name, mask=mask, negative=code < 0, **where)


def _as_box(image: Image, by_plane: dict[int, PixelSet]) -> tuple[NDArray, dict[str, Any]]:
    """Return one mask along the image's axes, and the keywords that place it."""
    step = next(iter(by_plane.values())).step
    window = enclosing([pixels.bounds for pixels in by_plane.values()])
    grid = [np.arange(part.start, part.stop, step) for part in window]
    places = np.array(list(np.ndindex(image.plane_shape)), int)[list(by_plane)]
    first = places.min(axis=0)
    mask = np.zeros((*np.ptp(places, axis=0) + 1, *map(len, grid)), bool)
    for place, pixels in zip(places - first, by_plane.values(), strict=True):
        mask[*place] = pixels.sample(*grid)
    origin, order = [*first, window[0].start, window[1].start], np.argsort(display_order(image))
    return mask.transpose(order), {"origin": [int(origin[axis]) for axis in order], "step": step}


def _elements(pixels: PixelSet, crop: Crop) -> PixelSet | None:
    """Return the elements of a crop that show some pixels."""
    part, mask = pixels.locate(*crop.centres)
    if crop.step > pixels.step and not mask.any():
        # They fall between the elements' centres, and should be seen all the same.
        part = crop.elements(pixels.bounds)
        near = crop.part(part)
        places = (np.argwhere(pixels.mask) * pixels.step + pixels.origin - near.origin) // crop.step
        mask = np.zeros((len(near.centres[0]), len(near.centres[1])), bool)
        mask[*places[((places >= 0) & (places < mask.shape)).all(axis=1)].T] = True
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
