"""Edits to labels and their examples."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..features.resolution import patch_window
from ..images import Image
from ..images.pixel_set import PixelSet
from ..images.spectrogram import spanning
from .collection import Collection, check_plane, pixels_in, without
from .state import Example, Label, Outline

MAX_LABELS = 255
MAX_LABEL_VALUE = 65535

# Okabe and Ito's colours, then Paul Tol's muted ones: both sets are colour-blind safe.
PALETTE = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"),
    *("#332288", "#44aa99", "#999933", "#882255", "#ddcc77", "#117733", "#aa4499", "#cc6677"),
)


class Annotating(Collection):
    @property
    def labels(self) -> Mapping[str, Label]:
        """The labels by name, in the order of adding."""
        return self.state.labels

    @property
    def examples(self) -> tuple[Example, ...]:
        return self.state.examples

    def add_label(
        self,
        name: str,
        value: int | None = None,
        *,
        colour: str | None = None,
        overlaps: bool = False,
    ) -> Label:
        """Add a label. `value` is what label images hold for it, by default the lowest free one.

        A label that `overlaps` may share pixels with others, and is no negative for them.
        """
        others = list(self.labels.values())
        if len(others) >= MAX_LABELS:
            raise InputError(f"A project can have at most {MAX_LABELS} labels.")
        if value is None:
            value = next(n for n in count(1) if all(other.value != n for other in others))
        if value not in range(1, MAX_LABEL_VALUE + 1):
            raise InputError(f"A label's value must be from 1 to {MAX_LABEL_VALUE}, not {value!r}.")
        colour = colour or min(PALETTE, key=[other.colour for other in others].count)
        label = _checked(Label(name, int(value), colour, overlaps), others)
        self._edit(labels={**self.labels, name: label})
        return label

    def edit_label(
        self,
        label: str,
        *,
        name: str | None = None,
        colour: str | None = None,
        overlaps: bool | None = None,
    ) -> Label:
        """Rename or recolour a label, or let it overlap. Its value and examples stay."""
        old = self.state.label(label)
        asked: dict[str, Any] = {"name": name, "colour": colour, "overlaps": overlaps}
        new = replace(old, **{key: value for key, value in asked.items() if value is not None})
        new = _checked(new, without(self.labels, label).values())
        labels = (new if each is old else each for each in self.labels.values())
        self._edit(labels={each.name: each for each in labels})
        return new

    def remove_label(self, name: str) -> None:
        """Remove a label with its examples, and clear it from finished images."""
        state, value = self.state, self.state.label(name).value
        self._edit(
            labels=without(state.labels, name),
            examples=tuple(each for each in state.examples if each.value != value),
            memories=without(state.memories, value),
            finished={key: labels * (labels != value) for key, labels in state.finished.items()},
        )

    def add_example(
        self,
        image: str,
        label: str,
        *,
        mask: ArrayLike | None = None,
        point: tuple[float, float] | None = None,
        negative: bool = False,
        origin: tuple[int, int] | None = None,
        plane: int | None = None,
        step: int = 1,
        outline: Outline | None = None,
    ) -> None:
        """Mark pixels as being the label or, if `negative`, as not being it.

        Parameters
        ----------
        mask
            A boolean array of the image's shape less channels, or of one plane.
        point
            In place of a mask: a pixel (y, x), which stands for its whole patch.
        origin
            Where the top left corner (y, x) of a smaller mask lies in the plane.
        plane
            The plane of a stack that a 2D mask or a point lies in, counted flat over T and Z.
        step
            How many pixels wide each element of the mask is.
        outline
            The shape that the mask was drawn as, kept so that napari can show it again.
        """
        source, value = self.state.image(image), self.state.label(label).value
        if (mask is None) == (point is None):
            raise InputError("An example needs either a mask or a point.")
        if point is not None:
            rows, columns = patch_window(self.state.settings, self.images, source, point)
            mask = np.ones((rows.stop - rows.start, columns.stop - columns.start), bool)
            origin, step = (rows.start, columns.start), 1
        new = [
            Example(image, index, value, negative, pixels, outline)
            for index, pixels in by_plane(source, mask, origin, plane, step).items()
        ]
        if not new:
            raise InputError(f"The example holds no pixel of image {image!r}.")
        self.add_examples(new)

    def add_examples(self, examples: Iterable[Example]) -> None:
        """Add many ready-made examples in one step."""
        examples, values = (
            tuple(map(self._spanning, examples)),
            {label.value for label in self.labels.values()},
        )
        for example in examples:
            check_plane(self.state.image(example.image), example.plane)
            if example.value not in values:
                raise InputError(f"No label has the value {example.value}.")
        if examples:
            self._edit(examples=self.examples + examples)

    def erase(
        self,
        image: str,
        mask: ArrayLike,
        *,
        origin: tuple[int, int] | None = None,
        plane: int | None = None,
        step: int = 1,
        labels: Iterable[str] | None = None,
    ) -> None:
        """Take a mask's pixels out of the examples that are not shapes, of all `labels` or some."""
        values = {
            self.state.label(name).value for name in (self.labels if labels is None else labels)
        }
        erased = by_plane(self.state.image(image), mask, origin, plane, step)

        def remains(example: Example) -> list[Example]:
            here = example.image == image and example.plane in erased
            if not here or example.value not in values or example.outline:
                return [example]
            pieces = example.pixels.without(erased[example.plane])
            return [example if p is example.pixels else replace(example, pixels=p) for p in pieces]

        self._set_examples(piece for example in self.examples for piece in remains(example))

    def remove_examples(self, examples: Iterable[Example]) -> None:
        """Remove some of `project.examples`."""
        unwanted = set(examples)
        self._set_examples(each for each in self.examples if each not in unwanted)

    def clear_examples(self) -> None:
        """Remove all examples. The labels stay."""
        self._set_examples(())

    def _spanning(self, example: Example) -> Example:
        pixels = spanning(self.state.image(example.image), example.pixels)
        return example if pixels is example.pixels else replace(example, pixels=pixels)

    def _set_examples(self, examples: Iterable[Example]) -> None:
        if (examples := tuple(examples)) != self.examples:
            self._edit(examples=examples)


def _checked(label: Label, others: Iterable[Label]) -> Label:
    if not isinstance(label.name, str) or not label.name.strip():
        raise InputError(f"A label needs a name, not {label.name!r}.")
    if not re.fullmatch("#[0-9a-fA-F]{6}", label.colour):
        raise InputError(f"A label's colour is written like '#e69f00', not {label.colour!r}.")
    for other in others:
        if other.name == label.name:
            raise InputError(f"The project already has a label named {label.name!r}.")
        if other.value == label.value:
            raise InputError(f"The value {label.value} already belongs to label {other.name!r}.")
    return replace(label, colour=label.colour.lower())


def by_plane(
    image: Image,
    mask: ArrayLike | None,
    origin: tuple[int, int] | None,
    plane: int | None,
    step: int,
) -> dict[int, PixelSet]:
    """Split a mask of a whole image, or of one plane, into the pixels that each plane has."""
    mask = np.asarray(mask)
    whole = plane is None and origin is None and step == 1
    if whole and (mask.ndim != 2 or mask.shape == image.shape):
        masks = dict(enumerate(image.to_planes(mask)))
    else:
        masks = {check_plane(image, plane): mask}
    placed = {index: pixels_in(image, each, origin, step) for index, each in masks.items()}
    return {index: pixels for index, pixels in placed.items() if pixels}
