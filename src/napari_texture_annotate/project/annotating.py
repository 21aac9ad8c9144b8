"""Edits to labels and their examples, each from a state to the next. See `Project`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..features.resolution import patch_pixels
from ..images import Image
from ..images.pixel_set import PixelSet
from ..images.spectrogram import spanning
from .collection import check_plane, lies_on, pixels_in, without
from .state import Example, Label, State

MAX_LABELS = 255
MAX_LABEL_VALUE = 65535

# Okabe and Ito's colours, then Paul Tol's muted ones: both sets are colour-blind safe.
PALETTE = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"),
    *("#332288", "#44aa99", "#999933", "#882255", "#ddcc77", "#117733", "#aa4499", "#cc6677"),
)


def add_label(
    state: State,
    name: str,
    value: int | None = None,
    *,
    colour: str | None = None,
    overlaps: bool = False,
    background: bool = False,
) -> State:
    others = list(state.labels.values())
    if len(others) >= MAX_LABELS:
        raise InputError(f"A project can have at most {MAX_LABELS} labels.")
    if value is None:
        value = next(n for n in count(1) if all(other.value != n for other in others))
    if value not in range(1, MAX_LABEL_VALUE + 1):
        raise InputError(f"A label's value must be from 1 to {MAX_LABEL_VALUE}, not {value!r}.")
    colour = colour or min(PALETTE, key=[other.colour for other in others].count)
    label = _checked(Label(name, int(value), colour, overlaps, background), others)
    return replace(state, labels={**state.labels, name: label})


def edit_label(
    state: State,
    label: str,
    *,
    name: str | None = None,
    colour: str | None = None,
    overlaps: bool | None = None,
    background: bool | None = None,
) -> State:
    old = state.label(label)
    asked: dict[str, Any] = {
        "name": name,
        "colour": colour,
        "overlaps": overlaps,
        "background": background,
    }
    new = replace(old, **{key: value for key, value in asked.items() if value is not None})
    new = _checked(new, without(state.labels, label).values())
    labels = (new if each is old else each for each in state.labels.values())
    objects = state.objects.relabelled(label, new.name)
    return replace(state, labels={each.name: each for each in labels}, objects=objects)


def remove_label(state: State, name: str) -> State:
    value = state.label(name).value
    for kind, definition in state.objects.classes.items():
        if definition.label == name:
            raise InputError(f"The object class {kind!r} is made of {name!r}: remove it first.")
    memories = without(state.memories, value)
    return replace(
        state,
        labels=without(state.labels, name),
        examples=tuple(each for each in state.examples if each.value != value),
        memories=memories,
        brought_input=state.brought_input if memories else None,
        finished={key: labels * (labels != value) for key, labels in state.finished.items()},
    )


def marked_pixels(
    state: State,
    image: str,
    mask: ArrayLike | None,
    point: Sequence[float] | None,
    origin: Sequence[int] | None,
    plane: int | None,
    step: int,
) -> dict[int, PixelSet]:
    """Return by plane the pixels of a mask, or those of the patch under a point."""
    source = state.image(image)
    if (mask is None) == (point is None):
        raise InputError("An example needs either a mask or a point.")
    if point is not None:
        if plane is None and source.plane_axes and len(point) == len(source.axes):
            at = dict(zip(source.axes, point, strict=True))
            point, plane = (at["Y"], at["X"]), _plane_at(source, at)
        patch = patch_pixels(state, source, cast("tuple[float, float]", point))
        mask, origin, step = patch.mask, patch.origin, patch.step
    if not (pixels := by_plane(source, mask, origin, plane, step)):
        raise InputError(f"The example holds no pixel of image {image!r}.")
    return pixels


def add_examples(state: State, examples: Iterable[Example]) -> State:
    examples = tuple(_spanning(state, example) for example in examples)
    values = {label.value for label in state.labels.values()}
    for example in examples:
        image, pixels = state.image(example.image), example.pixels
        check_plane(image, example.plane)
        if not lies_on(image, pixels.origin, pixels.mask.shape, pixels.step):
            raise InputError(f"An example reaches far outside image {image.name!r}.")
        if example.outline and not np.isfinite(example.outline.vertices).all():
            raise InputError("An example's outline has a vertex that is not a number.")
        if example.value not in values:
            raise InputError(f"No label has the value {example.value}.")
    return replace(state, examples=state.examples + examples) if examples else state


def erase(
    state: State, image: str, erased: Mapping[int, PixelSet], labels: Iterable[str] | None
) -> State:
    values = {state.label(name).value for name in (state.labels if labels is None else labels)}

    def remains(example: Example) -> list[Example]:
        here = example.image == image and example.plane in erased
        if not here or example.value not in values or example.outline:
            return [example]
        pieces = example.pixels.without(erased[example.plane])
        return [example if p is example.pixels else replace(example, pixels=p) for p in pieces]

    return _with_examples(state, (piece for each in state.examples for piece in remains(each)))


def remove_examples(state: State, examples: Iterable[Example]) -> State:
    unwanted = set(examples)
    return _with_examples(state, (each for each in state.examples if each not in unwanted))


def _spanning(state: State, example: Example) -> Example:
    pixels = spanning(state.image(example.image), example.pixels)
    return example if pixels is example.pixels else replace(example, pixels=pixels)


def _with_examples(state: State, examples: Iterable[Example]) -> State:
    examples = tuple(examples)
    return state if examples == state.examples else replace(state, examples=examples)


def _checked(label: Label, others: Iterable[Label]) -> Label:
    if not isinstance(label.name, str) or not label.name.strip():
        raise InputError(f"A label needs a name, not {label.name!r}.")
    if not re.fullmatch("#[0-9a-fA-F]{6}", label.colour):
        raise InputError(f"A label's colour is written like '#e69f00', not {label.colour!r}.")
    if label.overlaps and label.background:
        raise InputError(f"Label {label.name!r} cannot both overlap others and be background.")
    for other in others:
        if other.name == label.name:
            raise InputError(f"The project already has a label named {label.name!r}.")
        if other.value == label.value:
            raise InputError(f"The value {label.value} already belongs to label {other.name!r}.")
    overlaps, background = bool(label.overlaps), bool(label.background)
    return replace(label, colour=label.colour.lower(), overlaps=overlaps, background=background)


def by_plane(
    image: Image,
    mask: ArrayLike | None,
    origin: Sequence[int] | None,
    plane: int | None,
    step: int,
) -> dict[int, PixelSet]:
    """Split a mask of a whole image, of a box in it or of one plane into each plane's pixels."""
    mask, corner = np.asarray(mask), None
    if origin is not None and len(origin) != 2:
        masks, corner = _planes_of_box(image, mask, origin, plane)
    elif (plane, origin is None, step) == (None, True, 1) and (
        mask.ndim != 2 or mask.shape == image.shape
    ):
        masks = dict(enumerate(image.to_planes(mask)))
    else:
        masks = {check_plane(image, plane): mask}
        corner = None if origin is None else (origin[0], origin[1])
    placed = {index: pixels_in(image, each, corner, step) for index, each in masks.items()}
    return {index: pixels for index, pixels in placed.items() if pixels}


def _planes_of_box(
    image: Image, mask: NDArray, origin: Sequence[int], plane: int | None
) -> tuple[dict[int, NDArray], tuple[int, int]]:
    """Return by plane the parts of a box along the image's axes, and their corner (y, x)."""
    if plane is not None or not mask.ndim == len(origin) == len(image.axes):
        raise InputError(
            f"A mask of shape {mask.shape} cannot start at {tuple(origin)} in image "
            f"{image.name!r}: give both along its axes ({image.axes}) without a plane, or a 2D "
            "mask with a (y, x)."
        )
    starts = dict(zip(image.axes, map(int, origin), strict=True))
    mask = mask.transpose([image.axes.index(axis) for axis in image.plane_axes + "YX"])
    within = np.argwhere(mask.any(axis=(-2, -1)))
    places = within + np.array([starts[axis] for axis in image.plane_axes])
    inside = ((places >= 0) & (places < image.plane_shape)).all(axis=1)
    numbers = np.ravel_multi_index(tuple(places[inside].T), image.plane_shape).tolist()
    masks = {number: mask[*at] for number, at in zip(numbers, within[inside], strict=True)}
    return masks, (starts["Y"], starts["X"])


def _plane_at(image: Image, point: Mapping[str, float]) -> int:
    """Return the flat index of the plane that a point, given by axis, lies in."""
    places = [point[axis] for axis in image.plane_axes]
    if not all(0 <= at < count for at, count in zip(places, image.plane_shape, strict=True)):
        raise InputError(
            f"The point {tuple(point.values())} is outside image {image.name!r}, which has shape "
            f"{image.shape} ({image.axes})."
        )
    return int(np.ravel_multi_index(tuple(map(int, places)), image.plane_shape))


def finish(
    state: State,
    image: str,
    planes: Mapping[int, NDArray],
    current: Callable[[int], NDArray] | None = None,
) -> State:
    """Fix the labels, (height, width), of some planes of an image.

    If they have 0 for the background, as label images do, then `current` gives a plane's labels so
    far. A 0 stays what it was if that was background or unlabelled, and else becomes background.
    """
    source, finished = state.image(image), dict(state.finished)
    values = [0, *(label.value for label in state.labels.values())]
    for index, array in planes.items():
        if array.shape != (source.height, source.width):
            raise InputError(
                f"The labels have shape {array.shape}, but image {image!r} has {source.shape}."
            )
        if len(strays := array[~np.isin(array, values)]):
            raise InputError(f"No label has the value {strays[0]}, found on image {image!r}.")
        array = array.astype(np.min_scalar_type(max(values)))
        if current and state.background:
            was = finished.get((image, index))
            was = current(index) if was is None and (state.examples or state.memories) else was
            zero: Any = state.background[0]
            if was is not None:
                zero = np.where(np.isin(was, (0, *state.background)), was.astype(array.dtype), zero)
            array = np.where(array == 0, zero, array)
        finished[image, index] = array
    return replace(state, finished=finished)


def unfinish(state: State, image: str) -> State:
    state.image(image)
    return replace(state, finished={key: v for key, v in state.finished.items() if key[0] != image})
