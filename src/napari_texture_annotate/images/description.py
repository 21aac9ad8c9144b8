"""What a project or model takes as input, and how a new image is made to fit it.

A model stores the description of its images. A project's follows from its images, so it is
neither stored nor undone::

    description = Description.of(marked_images)     # when a model is frozen
    image = description.adapt(open_image(source, **reading))    # in `Model.apply`

    images = joining(new_images, project.images.values())       # in `Project.add_images`

A model that was stored without one gets `Description(channels, rgb, sound, pixel_size=size)`,
which checks only what it then knew.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from statistics import median_high, mode
from typing import Any

import numpy as np

from ..errors import InputError
from .channel_names import names_dyes, places_of, stated_names
from .header import UNUSED
from .image import Image
from .opening import match_channels, open_image
from .value_range import ValueRange, sample

PixelSize = tuple[float, float]

_DESCRIBED, _SAMPLED = 64, 8
"""How many images' headers make a description, and how many images' pixels."""
_SAME_SIZE = 0.001


class MismatchWarning(UserWarning):
    """An image is taken as it is, though it may not be comparable with the others."""


@dataclass(frozen=True)
class Overrides:
    """What the user said about the own images, for new files that say the same of themselves."""

    axes: tuple[tuple[str, str], ...] = ()
    """Pairs of the axes that files have, and those that they were read with."""
    pixel_sizes: tuple[tuple[PixelSize | None, PixelSize], ...] = ()
    """Pairs of the pixel size that files have, and that which they were read with."""
    z_spacings: tuple[tuple[float | None, float], ...] = ()
    channels: tuple[tuple[int, tuple[int, ...]], ...] = ()
    """Pairs of how many channels files have, and which of them counted."""
    tags_wrong: bool = False
    """Whether the images had pixel sizes, and every one was overridden."""

    @classmethod
    def of(cls, images: Sequence[Image]) -> Overrides:
        sizes = [(each.source.header.pixel_size, each.pixel_size) for each in images]
        tags_kept = [tag == used for tag, used in sizes if tag]
        spacings = ((each.source.header.z_spacing, each.header.z_spacing) for each in images)
        chosen = ((each.header.channels, _choice(each)) for each in images)
        return cls(
            _unanimous((_letters(i.source.header.axes), _letters(i.header.axes)) for i in images),
            _unanimous(sizes),
            _unanimous(spacings),
            _unanimous(chosen),
            bool(tags_kept) and not any(tags_kept),
        )


@dataclass(frozen=True)
class Description:
    """The channels, axes, values and spacing of the images that something was taught on.

    Its fields are plain numbers, strings, tuples and dataclasses, so it can be stored.
    """

    channels: int
    rgb: bool = False
    sound: bool = False
    channel_names: tuple[str, ...] = ()
    dyes: bool = False
    """Whether the names say what was imaged, so that other such names mean other channels."""
    plane_axes: str = ""
    pixel_size: PixelSize | None = None
    """(y, x) of the typical image, in micrometres."""
    z_spacing: float | None = None
    values: ValueRange | None = None
    overrides: Overrides = Overrides()

    @classmethod
    def of(cls, images: Iterable[Image]) -> Description:
        """Describe one or more images of a project. This reads a little of the first few."""
        images = list(islice(images, _DESCRIBED))
        return replace(cls._by_headers(images), values=_values_of(images))

    @classmethod
    def _by_headers(cls, images: Sequence[Image]) -> Description:
        first = images[0]
        named = max(images, key=lambda image: (names_dyes(image), bool(stated_names(image))))
        sizes = [image.pixel_size for image in images if image.pixel_size]
        spacings = [image.z_spacing for image in images if image.z_spacing]
        return cls(
            first.channels,
            first.rgb,
            first.sound,
            stated_names(named),
            names_dyes(named),
            first.plane_axes,
            median_high(sizes) if sizes else None,
            median_high(spacings) if spacings else None,
            overrides=Overrides.of(images),
        )

    def adapt(self, image: Image) -> Image:
        """Return the image as a model with this description must read it.

        It is read with the overrides of the model's own files, but for what it was given itself.
        Named channels are put in the model's order, grey stands in for RGB and the reverse, and
        the same picture in another type is brought to the model's range. Adapting twice changes
        nothing more.

        Raises
        ------
        InputError
            If the image is of another kind, in a sentence that gives both sides.

        Warns
        -----
        MismatchWarning
            With `scale_mismatch`, if there is one.
        """
        image = self._in_layout(image, "the model")
        self._check_tag(image)
        image = _in_range(image, self.values, "the model")
        if mismatch := self.scale_mismatch(image):
            warnings.warn(mismatch, MismatchWarning, stacklevel=2)
        return image

    def scale_mismatch(self, image: Image) -> str | None:
        """Return a sentence if the image's scale cannot be brought to the model's.

        It is the same for all images of one pixel size, so that a batch says it once.
        """
        if self.pixel_size or not image.pixel_size:
            return None
        return (
            f"The model was taught on images with no pixel size, so those with pixels of "
            f"{_micrometres(image.pixel_size)} are not brought to its scale: if their "
            "magnification is another, teach it with a pixel size."
        )

    def _in_layout(self, image: Image, owner: str) -> Image:
        if image.sound != self.sound:
            own, other = ("a sound", "pictures") if image.sound else ("a picture", "sounds")
            raise InputError(f"{image.name!r} is {own}, but {owner} is of {other}.")
        image = self._with_channels(self._with_spacing(self._with_axes(image)), owner)
        if image.channels != self.channels:
            layout = "C" * (self.channels > 1) + self.plane_axes + "YX"
            raise InputError(
                f"Image {image.name!r} is read as {_letters(image.header.axes)} with "
                f"{image.channels} channel(s), but the images of {owner} have {self.channels} "
                f"({layout}): they need the same channels, so if its axes are misread, give them."
            )
        return image

    def _with_axes(self, image: Image) -> Image:
        stored = image.source.header.axes
        axes = dict(self.overrides.axes).get(_letters(stored))
        if not axes or "axes" in image.given or image.header.axes != stored:
            return image
        return replace(image, header=image.header.with_axes(axes, image.name))

    def _with_spacing(self, image: Image) -> Image:
        header = image.header
        if not _size_is_given(image):
            size = _looked_up(self.overrides.pixel_sizes, header.pixel_size)
            header = replace(header, pixel_size=size)
        if header.z_spacing == image.source.header.z_spacing:
            spacing = _looked_up(self.overrides.z_spacings, header.z_spacing)
            header = replace(header, z_spacing=spacing)
        return image if header == image.header else replace(image, header=header)

    def _check_tag(self, image: Image) -> None:
        """Refuse a pixel size from an instrument whose other sizes all had to be corrected."""
        size, corrected = image.pixel_size, self.overrides.pixel_sizes
        if not (size and corrected and self.overrides.tags_wrong) or _size_is_given(image):
            return
        if not any(_same(size, used) for _, used in corrected):
            tag, used = max(corrected, key=lambda pair: bool(pair[0]))
            raise InputError(
                f"Image {image.name!r} says that its pixels are {_micrometres(size)}, but the "
                f"model's own files said {_micrometres(tag)} and were read as "
                f"{_micrometres(used)}: give its pixel size."
            )

    def _with_channels(self, image: Image, owner: str) -> Image:
        told = "channels" in image.given or image.chosen is not None
        places = places_of(self.channel_names, stated_names(image))
        if places and (len(places) == image.channels or (self.dyes and not told)):
            return _picked(image, places)
        if told:
            return image
        if self.dyes and names_dyes(image):
            raise InputError(
                f"Image {image.name!r} has the channels {', '.join(image.channel_names)}, but "
                f"those of {owner} are {', '.join(self.channel_names)}: if they are the same "
                "under other names, give the channels in that order."
            )
        if chosen := dict(self.overrides.channels).get(image.channels):
            return _picked(image, chosen)
        if image.rgb and self.channels == 1 and _is_grey(image):
            return _picked(image, [0])
        return match_channels(image, rgb=self.rgb)


def joining(new: Iterable[Image], present: Iterable[Image]) -> list[Image]:
    """Adapt images to those that a project has, or to the first of them if it has none.

    This is `Description.adapt`, except that a project can learn from any image that is marked:
    values that cannot be brought to its range give a `MismatchWarning`, and no refusal. Pixels
    are read only where types or channels differ.
    """
    new = list(new)
    own = list(islice(present, _DESCRIBED))
    if not new:
        return []
    if not own:
        # Each was read as the user wished, so none passes its overrides on.
        own = [image for image in new[:_DESCRIBED] if image.channels == new[0].channels]
        description = replace(Description._by_headers(own), overrides=Overrides())
    else:
        description = Description._by_headers(own)
    dtype, values = _usual_type(own), cache(lambda: _values_of(own))
    fitted = (description._in_layout(image, "the project") for image in new)
    return [image if image.dtype == dtype else _near_range(image, values) for image in fitted]


def _near_range(image: Image, values: Callable[[], ValueRange | None]) -> Image:
    try:
        return _in_range(image, values(), "the project")
    except InputError as error:
        warnings.warn(str(error), MismatchWarning, stacklevel=3)
        return image


def _in_range(image: Image, wanted: ValueRange | None, owner: str) -> Image:
    if wanted is None or image.sound or image.missing:
        return image
    if image.dtype == wanted.dtype and image.dtype.kind != "f":
        return image
    if (own := ValueRange.of([image])) is None:
        return image
    gain = own.gain_to(wanted)
    if gain is None:
        raise InputError(
            f"Image {image.name!r} has {own}, but the images of {owner} have {wanted}, and "
            "nothing says how the two compare: convert it to that range."
        )
    # The type matters too, since 8-bit colour is scaled otherwise than measurements are.
    if gain == 1 and not (wanted.dtype == "uint8" and own.bits and own.high <= 255):
        return image
    header = replace(image.header, converted_to=wanted.dtype, gain=image.header.gain * gain)
    return replace(image, header=header)


def _usual_type(images: Sequence[Image]) -> np.dtype:
    return mode(image.dtype for image in images)


def _values_of(images: Sequence[Image]) -> ValueRange | None:
    dtype = _usual_type(images)
    alike = (image for image in images if image.dtype == dtype and not image.sound)
    return ValueRange.of(islice(alike, _SAMPLED))


def _unanimous(pairs: Iterable[tuple[Hashable, Any]]) -> tuple[tuple[Any, Any], ...]:
    """Keep the (stored, used) pairs that change something, and that no other contradicts."""
    distinct = dict.fromkeys(pairs)
    readings = Counter(stored for stored, _ in distinct)
    return tuple(
        (old, new) for old, new in distinct if new not in (None, old) and readings[old] == 1
    )


def _choice(image: Image) -> tuple[int, ...] | None:
    """Return the channels that the user chose, unlike those that `adapt` repeats or reorders."""
    chosen = image.chosen or ()
    reordered = len(chosen) == image.header.channels and stated_names(image)
    return None if reordered or chosen == (0, 0, 0) or image.header.greyed else image.chosen


def _picked(image: Image, places: Sequence[int]) -> Image:
    counted = image.chosen or range(image.channels)
    if list(places) == list(range(image.channels)):
        return image
    picked = open_image(image, channels=[counted[place] for place in places])
    return replace(picked, given=image.given)


def _is_grey(image: Image) -> bool:
    values = sample(image)
    return bool((values == values[0]).all())


def _size_is_given(image: Image) -> bool:
    return "pixel_size" in image.given or image.pixel_size != image.source.header.pixel_size


def _looked_up(pairs: Iterable[tuple[Any, Any]], stored: Any) -> Any:
    return next((used for tag, used in pairs if _same(tag, stored)), stored)


def _same(size: Any, other: Any) -> bool:
    if size is None or other is None:
        return size is other
    return bool(np.allclose(size, other, rtol=_SAME_SIZE, atol=0))


def _letters(axes: str) -> str:
    return axes.replace(UNUSED, "")


def _micrometres(size: PixelSize | None) -> str:
    return " x ".join(f"{side:.4g}" for side in dict.fromkeys(size)) + " µm" if size else "none"
