"""How new images are made to fit a project. Those that it has are never read otherwise for it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import mode

from ..errors import InputError
from ..images import Image, match_channels
from ..images.description import joining
from .state import State


def admitted(state: State, images: Sequence[Image]) -> list[Image]:
    """Return images as the project would read them, or refuse the first that cannot fit.

    They follow the project's marked images, or any if none is marked. An empty project takes the
    kind that most of the new ones have.
    """
    if state.images or not images:
        fitted = joining(images, state.typical_images())
    else:
        fitted = joining([_most_usual(images), *images], ())[1:]
    return [state.brought_input.adapt(each) for each in fitted] if state.brought_input else fitted


def sifted(state: State, images: Sequence[Image]) -> list[Image | InputError]:
    """Like `admitted`, but with its refusal in the place of each image that cannot fit."""
    with suppress(InputError):
        return [*admitted(state, images)]
    # Each is tried beside the image that sets an empty project's kind.
    company = [] if state.images or state.brought_input else [_most_usual(images)]

    def attempt(image: Image) -> Image | InputError:
        try:
            return joining([*company, image], ())[-1] if company else admitted(state, [image])[0]
        except InputError as error:
            return error

    return [attempt(image) for image in images]


def readmitted(state: State, found: Image, old: Image) -> Image:
    """Fit an image whose file has new content, and perhaps other channels or another type."""
    new_header, old_header = found.source.header, old.source.header
    if (new_header.channel_names, new_header.dtype) == (old_header.channel_names, old_header.dtype):
        return found
    # What was done to the old pixels to make them fit says nothing of the new ones.
    header = replace(found.header, converted_to=None, gain=1.0)
    fresh = replace(found, header=header, chosen=None, given=found.given - {"channels"})
    others = (image for image in state.typical_images() if image is not old)
    return joining([fresh], [old, *others])[0]


def _most_usual(images: Sequence[Image]) -> Image:
    """Return the first image of the commonest kind. Grey photos count with colour ones."""
    rgb = any(image.rgb for image in images)
    kinds = [(match_channels(image, rgb=rgb).channels, image.sound) for image in images]
    usual = mode(kinds)
    return next(image for image in images if (image.channels, image.sound) == usual)
