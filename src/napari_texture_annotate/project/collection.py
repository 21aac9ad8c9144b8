"""Edits to the collection of images."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..features.audio import suited
from ..images import Image, match_channels, open_image, open_images
from ..images.pixel_set import PixelSet
from ..images.spectrogram import spanning
from .history import History
from .state import State

Key = TypeVar("Key")
Value = TypeVar("Value")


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


def check_plane(image: Image, plane: int | None) -> int:
    """Return the flat index of a plane, which an image with only one need not give."""
    if plane is None and image.planes > 1:
        raise InputError(f"Image {image.name!r} has {image.planes} planes: say which, by plane=.")
    if plane is not None and plane not in range(image.planes):
        raise InputError(f"Image {image.name!r} has planes 0 to {image.planes - 1}, not {plane}.")
    return int(plane or 0)


class Collection(History):
    @property
    def images(self) -> Mapping[str, Image]:
        """The images by name, in the order of adding."""
        return self.state.images

    def add_image(self, source: Any, name: str | None = None, **reading: Any) -> Image:
        """Add an array, a file or an `Image`, and return it. Undo does not remove it.

        `reading` overrides the metadata: `axes` such as "ZCYX", `pixel_size` as (y, x) in
        micrometres, and the `channels` that count. Without a `name`, a free one is chosen.
        """
        if name in self.images:
            raise InputError(f"The project already has an image named {name!r}.")
        return self.add_images([open_image(source, name=name, **reading)])[0]

    def add_images(self, sources: Iterable[Any]) -> list[Image]:
        """Add many images, or none if one is bad. Repeated names get a number."""
        new, first = (
            [image for source in sources for image in open_images(source)],
            next(iter(self.images.values()), None),
        )
        rgb = any(image.rgb for image in ([first, *new] if first else new))
        added: dict[str, Image] = {}
        reference = first and match_channels(first, rgb=rgb)
        if first and reference is not first:
            added = {name: match_channels(image, rgb=rgb) for name, image in self.images.items()}
        for image in new:
            image = match_channels(image, rgb=rgb)
            names = chain([image.name], (f"{image.name} ({number})" for number in count(2)))
            name = next(name for name in names if name not in self.images and name not in added)
            added[name] = image if name == image.name else open_image(image, name=name)
        for image in added.values():
            reference = reference or image
            check_channels(image, reference)
        self._rewrite(lambda state: _joined(state, added))
        return list(added.values())[len(added) - len(new) :]

    def replace_images(self, images: Iterable[Image]) -> None:
        """Swap images for new readings under the same names, keeping their examples.

        This serves a changed pixel size, choice of channels or content.
        """
        new = {image.name: image for image in images}
        for name, image in new.items():
            old = self.state.image(name)
            if (image.planes, image.height, image.width) != (old.planes, old.height, old.width):
                raise InputError(f"Image {name!r} has shape {old.shape}, not {image.shape}.")
        merged = {**self.images, **new}
        for image in merged.values():
            check_channels(image, next(iter(merged.values())))
        self._edit(images=merged)

    def remove_image(self, name: str) -> None:
        """Remove an image with all that was marked on it. Undo brings both back."""
        state = self.state
        state.image(name)
        self._edit(
            images=without(state.images, name),
            examples=tuple(each for each in state.examples if each.image != name),
            regions=without(state.regions, name),
            groups=without(state.groups, name),
            finished={key: labels for key, labels in state.finished.items() if key[0] != name},
            categories={category: names - {name} for category, names in state.categories.items()},
            objects=state.objects.without_image(name),
        )

    def set_region(
        self,
        image: str,
        mask: ArrayLike | None,
        *,
        origin: tuple[int, int] | None = None,
        step: int = 1,
    ) -> None:
        """Limit labels and measurements in every plane of an image to a mask; None lifts it."""
        source, regions = self.state.image(image), without(self.state.regions, image)
        if mask is not None:
            pixels = pixels_in(source, mask, origin, step)
            if pixels is None:
                raise InputError(f"The region holds no pixel of image {image!r}.")
            regions[image] = pixels
        self._edit(regions=regions)

    def set_group(self, image: str, group: str) -> None:
        """Name the image's group in tables, such as "treated"."""
        self.state.image(image)
        self._edit(groups={**self.state.groups, image: group})


def check_medium(image: Image, what: str, *, sound: bool) -> None:
    if image.sound != sound:
        own, other = ("a sound", "pictures") if image.sound else ("a picture", "sounds")
        raise InputError(f"{image.name!r} is {own}, but {what} is of {other}.")


def check_channels(image: Image, reference: Image) -> None:
    check_medium(image, "the project", sound=reference.sound)
    if image.channels != reference.channels:
        raise InputError(
            f"Image {image.name!r} has {image.channels} channel(s), but {reference.name!r} has "
            f"{reference.channels}: the images of a project need the same channels."
        )


def _joined(state: State, added: Mapping[str, Image]) -> State:
    """Add images to a state, unless it is an earlier one whose own images they clash with."""
    images = dict(state.images)
    for name, image in added.items():
        if name not in images or images[name].source is image.source:
            images[name] = image
    ends = [*islice(images.values(), 1), *islice(reversed(images.values()), 1)]
    if len({(image.channels, image.sound) for image in ends}) != 1:
        return state
    return replace(state, images=images, settings=suited(state.settings, ends[0]))
