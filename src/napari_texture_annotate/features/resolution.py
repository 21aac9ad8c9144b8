"""The working scale: the one resolution at which all images of a project are compared.

It follows the marks. Images without any have no say in it, so they change no other's labels.
"""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import InputError
from ..images import Image
from ..images.pixel_set import PixelSet, Window
from .audio import BANDS
from .depth import is_volume
from .grid import Plane
from .settings import Settings

OVERVIEW_PIXELS = 4096**2
"""Coarser work only saves time, so planes are reduced no further than to fit into this."""
BROAD_MARK = 128
"""Planes are halved for as long as the marks stay this many working pixels wide."""
MAX_ENLARGEMENT = 16
SAME_SCALE = 0.01


class Marked(Protocol):
    """What the working scale needs to know of an example."""

    @property
    def image(self) -> str: ...
    @property
    def value(self) -> int: ...
    @property
    def pixels(self) -> PixelSet: ...


class Brought(Protocol):
    """What it needs to know of a label from a saved model."""

    @property
    def resolution(self) -> Resolution: ...


class Study(Protocol):
    """What it needs to know of a project's state."""

    @property
    def settings(self) -> Settings: ...
    @property
    def images(self) -> Mapping[str, Image]: ...
    @property
    def examples(self) -> Sequence[Marked]: ...
    @property
    def memories(self) -> Mapping[int, Brought]: ...


@dataclass(frozen=True)
class Resolution:
    """Images are brought to `pixel_size`, and then reduced `downsample` times.

    `pixel_size` is (y, x) in micrometres. Images without one are taken to have it. If it is
    `volumetric`, features look along Z too.
    """

    pixel_size: tuple[float, float] | None
    downsample: float
    volumetric: bool = False

    @classmethod
    def overview(cls, settings: Settings, images: Iterable[Image]) -> Resolution:
        """Return the coarsest resolution for some images, unless the settings pin another."""
        images = list(images)
        sizes = sorted(
            (i.pixel_size for i in images if i.pixel_size), key=lambda s: (math.prod(s), s)
        )
        native = cls(settings.pixel_size or (sizes[len(sizes) // 2] if sizes else None), 1)
        largest = max((math.prod(native.zoom(i)) * i.height * i.width for i in images), default=1)
        halvings = max(math.ceil(math.log2(largest / OVERVIEW_PIXELS) / 2), 0)
        return cls(native.pixel_size, settings.downsample or 2**halvings)

    @classmethod
    def following(cls, study: Study) -> Resolution:
        """Return the resolution of the label whose typical mark is finest."""
        if settled := _whatever_the_marks(study):
            return settled
        marked = {name: study.images[name] for name in {each.image for each in study.examples}}
        coarsest = cls.overview(study.settings, marked.values())
        if study.settings.downsample or coarsest.downsample == 1:
            return coarsest
        zooms = {name: min(cls(coarsest.pixel_size, 1).zoom(i)) for name, i in marked.items()}
        by_label = defaultdict(list)
        for example in study.examples:
            by_label[example.value].append(_coarseness(example.pixels) * zooms[example.image])
        finest = max(min(map(statistics.median_low, by_label.values())), 1)
        return cls(coarsest.pixel_size, min(2 ** int(math.log2(finest)), coarsest.downsample))

    @property
    def sentence(self) -> str:
        """Say what this is, such as "1/4 resolution, 2 µm a pixel"."""
        share = "full" if self.downsample == 1 else f"1/{self.downsample:g}"
        words = f"{share} resolution" + " in 3D" * self.volumetric
        if not self.pixel_size:
            return words
        sides = dict.fromkeys(f"{side * self.downsample:.3g}" for side in self.pixel_size)
        return f"{words}, {' x '.join(sides)} µm a pixel"

    def zoom(self, image: Image) -> tuple[float, float]:
        """Return the working pixels for each pixel of the image, in y and in x."""
        if image.sound:
            return BANDS / image.height, 1
        ratios = [1.0, 1.0]
        if image.pixel_size and self.pixel_size:
            ratios = [a / b for a, b in zip(image.pixel_size, self.pixel_size, strict=True)]
        y, x = ((1 if abs(r - 1) < SAME_SCALE else r) / self.downsample for r in ratios)
        return y, x

    def plane(self, image: Image, index: int = 0) -> Plane:
        y, x = self.zoom(image)
        if max(y, x) > MAX_ENLARGEMENT:
            raise InputError(
                f"The pixels of image {image.name!r} are {max(y, x):.0f} times as large as those "
                f"worked on, and the limit is {MAX_ENLARGEMENT}: check its pixel size."
            )
        size = max(round(image.height * y), 1), max(round(image.width * x), 1)
        return Plane(image, index, size, self.volumetric)

    def patch_size(self, image: Image, side: int) -> tuple[float, float]:
        """Return the height and width, in the image's own pixels, of `side` working pixels."""
        height, width = self.plane(image).size
        return side * image.height / height, side * image.width / width


_COARSENESS: WeakKeyDictionary[PixelSet, float] = WeakKeyDictionary()
_RESOLUTIONS: WeakKeyDictionary[Study, Resolution] = WeakKeyDictionary()


_last: tuple[Settings, Mapping[str, Image], Resolution | None] | None = None


def _whatever_the_marks(study: Study) -> Resolution | None:
    """Return the resolution of small images of one pixel size, without going through the marks."""
    global _last
    last, images = _last, study.images
    if last is None or last[0] is not study.settings or last[1] is not images:
        found = Resolution.overview(study.settings, images.values())
        alike = len({image.pixel_size for image in images.values()}) == 1
        last = _last = study.settings, images, found if alike and found.downsample == 1 else None
    return last[2]


def _coarseness(pixels: PixelSet) -> float:
    """Return how many times a mark can be reduced: as far as it was drawn, or as it is broad."""
    if pixels not in _COARSENESS:
        mask = np.pad(pixels.mask, 1)
        outline = sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(mask.ndim))
        width = 2 * mask.ndim * np.count_nonzero(mask) / outline  # exact for a square
        _COARSENESS[pixels] = pixels.step * max(width / BROAD_MARK, 1)
    return _COARSENESS[pixels]


def _in_3d(study: Study) -> bool:
    """Tell whether all that is learned from is volumes. Before that, the first image is."""
    for memory in study.memories.values():
        return memory.resolution.volumetric
    if not study.images or study.settings.spread == "covers":  # The paper's search is planar.
        return False
    marked = (each.image for each in study.examples) if study.examples else islice(study.images, 1)
    return all(is_volume(study.images[name]) for name in marked)


def working_scale(study: Study) -> Resolution:
    """`Resolution.following`, in 3D where the marks allow it. It is computed once for a state."""
    if study not in _RESOLUTIONS:
        _RESOLUTIONS[study] = replace(Resolution.following(study), volumetric=_in_3d(study))
    return _RESOLUTIONS[study]


def patch_size(study: Study, image: Image) -> tuple[float, float]:
    """Return the height and width of a patch in the image's own pixels."""
    return working_scale(study).patch_size(image, study.settings.patch_size)


def check_point(image: Image, point: tuple[float, float]) -> tuple[int, int]:
    """Return the pixel (y, x) that a point lies in."""
    if len(point) != 2 or not (0 <= point[0] < image.height and 0 <= point[1] < image.width):
        raise InputError(
            f"The point {tuple(point)} is not a (y, x) inside image {image.name!r}, which is "
            f"{image.height} x {image.width}."
        )
    return int(point[0]), int(point[1])


def patch_window(study: Study, image: Image, point: tuple[float, float]) -> Window:
    """Return the image pixels of the patch under a point."""
    axes = []
    for pixel, side, size in zip(
        check_point(image, point), patch_size(study, image), image.sizes[0], strict=True
    ):
        patch = (pixel + 0.5) // side
        start, stop = (math.ceil(edge * side - 0.5) for edge in (patch, patch + 1))
        axes.append(slice(start, min(stop, size)))
    return axes[0], axes[1]


def patch_pixels(study: Study, image: Image, point: tuple[float, float]) -> PixelSet:
    """Return that patch as a mark, which is as coarse as the working scale and so keeps it."""
    window = patch_window(study, image, point)
    step = max(round(min(patch_size(study, image)) / study.settings.patch_size), 1)
    sides = [-((axis.start - axis.stop) // step) for axis in window]
    return PixelSet(np.ones(sides, bool), (window[0].start, window[1].start), step)
