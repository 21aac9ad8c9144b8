"""How new images are made to fit a project. Once it has marks, its own are never read anew."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import mode

from ..errors import InputError
from ..images import Image, match_channels
from ..images.description import joining
from ..images.opening import greyed, is_grey_photo
from .state import State


def admitted(state: State, images: Sequence[Image]) -> list[Image]:
    """Return images as the project would read them, or refuse the first that cannot fit.

    They follow the project's marked images, or any if none is marked. An empty project takes the
    kind that most of the new ones have.
    """
    return _fitting(state, images)(images) if images else []


def sifted(state: State, images: Sequence[Image]) -> list[Image | InputError]:
    """Like `admitted`, but with its refusal in the place of each image that cannot fit."""

    def sift(some: Sequence[Image]) -> list[Image | InputError]:
        # By halves, since each attempt describes the project anew and few images are refused.
        try:
            return [*fit(some)]
        except InputError as error:
            half = len(some) // 2
            return [*sift(some[:half]), *sift(some[half:])] if half else [error]

    if not images:
        return []
    fit = _fitting(ready_for(state, images), images)
    return sift(images)


def ready_for(state: State, images: Iterable[Image]) -> State:
    """Read a project's grey photos as RGB if colour ones join, and nothing is taught yet."""
    taught = state.examples or state.objects.specimens or state.brought_input
    if taught or not any(image.rgb for image in images):
        return state
    if not (state.images and all(map(is_grey_photo, state.images.values()))):
        return state
    coloured = {name: match_channels(image, rgb=True) for name, image in state.images.items()}
    return replace(state, images=coloured)


def readmitted(state: State, found: Image, old: Image) -> Image:
    """Fit an image whose file has new content, and perhaps other channels or another type."""
    new_header, old_header = found.source.header, old.source.header
    if (new_header.channel_names, new_header.dtype) == (old_header.channel_names, old_header.dtype):
        return found
    # What was done to the old pixels to make them fit says nothing of the new ones.
    header = replace(found.header, converted_to=None, gain=1.0, greyed=False)
    fresh = replace(found, header=header, chosen=None, given=found.given - {"channels"})
    others = (image for image in state.typical_images() if image is not old)
    return joining([fresh], [old, *others])[0]


def _fitting(state: State, images: Sequence[Image]) -> Callable[[Sequence[Image]], list[Image]]:
    """Return the function that fits any of these images to the project."""
    own, brought = state.typical_images(), state.brought_input
    # With nothing else to follow, each is fitted beside the image that sets the project's kind.
    company = [] if own or brought else [_most_usual(images)]
    grey = bool(own) and all(is_grey_photo(image) or image.header.greyed for image in own)

    def fit(some: Sequence[Image]) -> list[Image]:
        if brought and not own:
            return [brought.adapt(image) for image in some]
        some = [*map(greyed, some)] if grey else some
        fitted = joining([*company, *some], own)[len(company) :]
        return [brought.adapt(image) for image in fitted] if brought else fitted

    return fit


def _most_usual(images: Sequence[Image]) -> Image:
    """Return the first image of the commonest kind. Grey photos count with colour ones."""
    rgb = any(image.rgb for image in images)
    kinds = [(match_channels(image, rgb=rgb).channels, image.sound) for image in images]
    usual = mode(kinds)
    return next(image for image in images if (image.channels, image.sound) == usual)
