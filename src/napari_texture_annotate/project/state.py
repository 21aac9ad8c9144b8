"""Everything that a user has chosen, as one immutable value.

Edits replace it, undo returns to an earlier one, and a result is a function of it alone. So a
worker can hold one while the user goes on.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from numpy.typing import NDArray

from ..classify.memory import Memory
from ..errors import unknown
from ..features.settings import Settings
from ..images import Image
from ..images.description import Description
from ..images.pixel_set import PixelSet
from ..objects.lessons import Lessons


@dataclass(frozen=True)
class Label:
    """`colour` is "#rrggbb". A label that `overlaps` is no implicit negative of any other.

    A `background` label is learned as any other, but is 0 in label images and has no share.
    """

    name: str
    value: int
    colour: str
    overlaps: bool = False
    background: bool = False


@dataclass(frozen=True)
class Outline:
    """The shape that an example was drawn as, with napari's (y, x) vertices in image pixels."""

    kind: Literal["rectangle", "ellipse", "polygon"]
    vertices: tuple[tuple[float, float], ...]


@dataclass(frozen=True, eq=False)
class Example:
    """Pixels of one plane that are, or if `negative` are not, the label with this `value`."""

    image: str
    plane: int
    value: int
    negative: bool
    pixels: PixelSet
    outline: Outline | None = None


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings
    images: Mapping[str, Image] = field(default_factory=dict)
    labels: Mapping[str, Label] = field(default_factory=dict)
    examples: tuple[Example, ...] = ()
    regions: Mapping[str, PixelSet] = field(default_factory=dict)
    """By image: the part of each of its planes to which work and measurements are limited."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """By image: the group that the user typed."""
    finished: Mapping[tuple[str, int], NDArray] = field(default_factory=dict)
    """By image and plane: labels that the user has taken over, which reruns leave alone."""
    memories: Mapping[int, Memory] = field(default_factory=dict)
    """By label value: examples brought from a saved model."""
    brought_input: Description | None = None
    """What the models behind `memories` take, which every image of the project must then fit."""
    categories: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By category: the images given as its examples."""
    rules: Mapping[str, str] = field(default_factory=dict)
    """By category: the query that defines it, where a saved model gives that in place of images."""
    objects: Lessons = field(default_factory=Lessons)

    def image(self, name: str) -> Image:
        if name not in self.images:
            raise unknown("image", name, self.images)
        return self.images[name]

    def label(self, name: str) -> Label:
        if name not in self.labels:
            raise unknown("label", name, self.labels)
        return self.labels[name]

    @property
    def background(self) -> tuple[int, ...]:
        """The values of the background labels, in the order of adding."""
        return tuple(label.value for label in self.labels.values() if label.background)

    def teaches_as(self, other: State) -> bool:
        """Tell whether the same labels are learned from another state, whatever else differs."""

        def rivalry(state: State) -> dict[int, bool]:
            return {label.value: label.overlaps for label in state.labels.values()}

        return (
            self.examples is other.examples
            and self.images is other.images
            and self.memories == other.memories
            and replace(self.settings, min_size=other.settings.min_size) == other.settings
            and rivalry(self) == rivalry(other)
        )

    def typical_images(self) -> list[Image]:
        """Return the images that are learned from, or all if there is none yet.

        New images and saved models follow these, so that an unmarked image decides nothing.
        """
        marked = {each.image for each in self.examples}
        marked |= {each.image for each in self.objects.specimens}
        return [image for name, image in self.images.items() if name in marked or not marked]

    def group(self, name: str) -> str:
        """Return the image's group: the typed one, or else its well or its folder's name."""
        return self.groups.get(name, self.image(name).group)
