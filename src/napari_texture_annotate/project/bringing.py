"""Bringing a label from a saved model into a project."""

from __future__ import annotations

from dataclasses import replace

from ..errors import InputError
from ..features.resolution import working_scale
from ..images import Image
from ..images.channel_names import places_of
from ..images.description import Description, Overrides
from .annotating import add_label
from .collection import without
from .model import Model
from .state import State


def bring_label(state: State, model: Model, name: str) -> State:
    """Add a model's label with its examples' features, and take over the model's resolution."""
    theirs, memory = model.remembered(name, volumetric=working_scale(state).volumetric)
    if name not in state.labels:
        free = all(label.value != theirs.value for label in state.labels.values())
        value = theirs.value if free else None
        state = add_label(
            state,
            name,
            value,
            colour=theirs.colour,
            overlaps=theirs.overlaps,
            background=theirs.background,
        )
    value = state.labels[name].value
    # How the model's own files had to be corrected says nothing of images that are here already.
    wanted = replace(model.description, overrides=Overrides())
    images = {key: _adapted(image, wanted) for key, image in state.images.items()}
    others = without(state.memories, value).values()
    earlier = state.brought_input if others else None
    if any(other.scales != memory.scales for other in others):
        raise InputError(
            f"Label {name!r} was learned at another resolution or range of values than the "
            "labels brought before it."
        )
    if earlier and (images != state.images or _disagree(earlier, wanted)):
        raise InputError(
            f"Label {name!r} was learned on {_input(wanted)}, but the labels brought before it on "
            f"{_input(earlier)}."
        )
    pixel_size = memory.resolution.pixel_size or state.settings.pixel_size
    settings = replace(
        state.settings, downsample=memory.resolution.downsample, pixel_size=pixel_size
    )
    return replace(
        state,
        settings=settings,
        images=state.images if images == state.images else images,
        memories={**state.memories, value: memory},
        brought_input=earlier or wanted,
    )


def _adapted(image: Image, wanted: Description) -> Image:
    """Put channels in the model's order and values in its range, but add or drop no channel."""
    adapted = wanted.adapt(image)
    if adapted.channels != image.channels:
        raise InputError(
            f"Image {image.name!r} has {image.channels} channel(s), but the model was taught on "
            f"{_input(wanted)}: choose the same channels first."
        )
    return adapted


def _disagree(one: Description, other: Description) -> bool:
    named = one.dyes and other.dyes
    in_order = places_of(one.channel_names, other.channel_names) == list(range(one.channels))
    return one.channels != other.channels or (named and not in_order)


def _input(description: Description) -> str:
    channels = ", ".join(description.channel_names) or f"{description.channels} channel(s)"
    return f"{channels} with {description.values}" if description.values else channels
