"""Edits to the collection of images, each from a state to the next. See `Project`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..features.audio import suited
from ..features.models import model_names
from ..images import Image, open_image
from ..images.pixel_set import PixelSet
from ..images.spectrogram import spanning
from .admitting import admitted, ready_for
from .state import State

Key = TypeVar("Key")
Value = TypeVar("Value")

_WIDEST_OVERHANG = 2048


def without(mapping: Mapping[Key, Value], key: Key) -> dict[Key, Value]:
    return {other: value for other, value in mapping.items() if other != key}


def pixels_in(
    image: Image, mask: ArrayLike, origin: tuple[int, int] | None = None, step: int = 1
) -> PixelSet | None:
    """Place a 2D mask in a plane of `image`, dropping what lies outside. None if nothing is left.

    Without `origin`, the mask must have the plane's own shape.
    """
    mask = np.asarray(mask, bool)
    size = (image.height, image.width)
    if mask.ndim != 2 or (origin is None and mask.shape != tuple(-(-n // step) for n in size)):
        raise InputError(
            f"The mask has shape {mask.shape}, but image {image.name!r} has shape {image.shape}."
        )
    top, left = (0, 0) if origin is None else map(int, origin)
    rows, columns = (
        slice(max(-start // step, 0), max(-((start - length) // step), 0))
        for start, length in zip((top, left), size, strict=True)
    )
    corner = (top + rows.start * step, left + columns.start * step)
    pixels = PixelSet.crop(mask[rows, columns], corner, step)
    return pixels and spanning(image, pixels)


def lies_on(image: Image, origin: Sequence[int], shape: Sequence[int], step: int) -> bool:
    """Tell whether a mask is inside a plane, but for what coarse elements leave over its edges."""
    sides = image.height, image.width
    slack = max(step, min(max(sides), _WIDEST_OVERHANG))
    return all(
        -slack <= start and start + count * step <= side + slack
        for start, count, side in zip(origin, shape, sides, strict=True)
    )


def check_plane(image: Image, plane: int | None) -> int:
    """Return the flat index of a plane, which an image with only one need not give."""
    if plane is None and image.planes > 1:
        raise InputError(f"Image {image.name!r} has {image.planes} planes: say which, by plane=.")
    if plane is not None and plane not in range(image.planes):
        raise InputError(f"Image {image.name!r} has planes 0 to {image.planes - 1}, not {plane}.")
    return int(plane or 0)


def configure(state: State, **settings: Any) -> State:
    if "models" in settings:
        settings["models"] = model_names(settings["models"])
    new = replace(state.settings, **settings)
    if first := next(iter(state.images.values()), None):
        new = suited(new, first)
    return state if new == state.settings else replace(state, settings=new)


def newcomers(state: State, images: Iterable[Image]) -> dict[str, Image]:
    """Return images as they would be read in the project, each under a free name."""
    added: dict[str, Image] = {}
    images = list(images)
    for image in admitted(ready_for(state, images), images):
        names = chain([image.name], (f"{image.name} ({number})" for number in count(2)))
        name = next(name for name in names if name not in state.images and name not in added)
        added[name] = image if name == image.name else open_image(image, name=name)
    return added


def replace_images(state: State, images: Iterable[Image]) -> State:
    new = {image.name: image for image in images}
    for name, image in new.items():
        old = state.image(name)
        if (image.planes, image.height, image.width) != (old.planes, old.height, old.width):
            raise InputError(f"Image {name!r} has shape {old.shape}, not {image.shape}.")
    # Where all are read anew, as when other channels are chosen, the old readings have no say.
    company = replace(state, images={}) if len(new) == len(state.images) else state
    fitted = {image.name: image for image in admitted(company, list(new.values()))}
    return replace(state, images={**state.images, **fitted})


def remove_image(state: State, name: str) -> State:
    state.image(name)
    return replace(
        state,
        images=without(state.images, name),
        examples=tuple(each for each in state.examples if each.image != name),
        regions=without(state.regions, name),
        groups=without(state.groups, name),
        finished={key: labels for key, labels in state.finished.items() if key[0] != name},
        categories={category: names - {name} for category, names in state.categories.items()},
        objects=state.objects.without_image(name),
    )


def set_region(
    state: State, image: str, mask: ArrayLike | None, origin: tuple[int, int] | None, step: int
) -> State:
    source, regions = state.image(image), without(state.regions, image)
    if mask is not None:
        pixels = pixels_in(source, mask, origin, step)
        if pixels is None:
            raise InputError(f"The region holds no pixel of image {image!r}.")
        regions[image] = pixels
    return replace(state, regions=regions)


def set_group(state: State, image: str, group: str) -> State:
    state.image(image)
    if not isinstance(group, str):
        raise InputError(f"A group is a name, such as 'treated', not {group!r}.")
    return replace(state, groups={**state.groups, image: group})


def joined(state: State, added: Mapping[str, Image]) -> State:
    """Add images to a state, unless it is an earlier one whose own images they clash with."""
    own = ready_for(state, added.values()).images
    images = {**own, **{n: image for n, image in added.items() if n not in state.images}}
    ends = [*islice(images.values(), 1), *islice(reversed(images.values()), 1)]
    if len({(image.channels, image.sound) for image in ends}) != 1:
        return state
    return replace(state, images=images, settings=suited(state.settings, ends[0]))
