"""The one physical scale at which all images of a collection are compared."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..errors import InputError
from ..images import Image
from ..images.pixel_set import Window
from .audio import BANDS
from .grid import Plane
from .settings import Settings

SLIDE_PIXELS = 8192**2
"""A larger plane is a slide, which by default is worked on at no more than `OVERVIEW_PIXELS`."""
OVERVIEW_PIXELS = 4096**2
MAX_ENLARGEMENT = 16
SAME_SCALE = 0.01


@dataclass(frozen=True)
class Resolution:
    pixel_size: tuple[float, float] | None
    """Of the typical image, in micrometres. Images without one are taken to have it."""
    downsample: float

    @classmethod
    def choose(cls, settings: Settings, images: Iterable[Image]) -> Resolution:
        images = list(images)
        sizes = sorted(
            (i.pixel_size for i in images if i.pixel_size), key=lambda s: (math.prod(s), s)
        )
        native = cls(settings.pixel_size or (sizes[len(sizes) // 2] if sizes else None), 1)
        if settings.downsample:
            return cls(native.pixel_size, settings.downsample)
        largest = max((math.prod(native.zoom(i)) * i.height * i.width for i in images), default=0)
        if largest <= SLIDE_PIXELS:
            return native
        return cls(native.pixel_size, 2 ** math.ceil(math.log2(largest / OVERVIEW_PIXELS) / 2))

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
        return Plane(
            image, index, (max(round(image.height * y), 1), max(round(image.width * x), 1))
        )

    def patch_size(self, image: Image, side: int) -> tuple[float, float]:
        """Return the height and width, in the image's own pixels, of `side` working pixels."""
        height, width = self.plane(image).size
        return side * image.height / height, side * image.width / width


_last: tuple[Settings, Mapping[str, Image], Resolution] | None = None


def resolution(settings: Settings, images: Mapping[str, Image]) -> Resolution:
    """`Resolution.choose`, without going through ten thousand images again on every click."""
    global _last
    last = _last
    if last is None or last[0] is not settings or last[1] is not images:
        last = _last = settings, images, Resolution.choose(settings, images.values())
    return last[2]


def patch_size(
    settings: Settings, images: Mapping[str, Image], image: Image
) -> tuple[float, float]:
    """Return the height and width of a patch in the image's own pixels."""
    return resolution(settings, images).patch_size(image, settings.patch_size)


def check_point(image: Image, point: tuple[float, float]) -> tuple[int, int]:
    """Return the pixel (y, x) that a point lies in."""
    if len(point) != 2 or not (0 <= point[0] < image.height and 0 <= point[1] < image.width):
        raise InputError(
            f"The point {tuple(point)} is not a (y, x) inside image {image.name!r}, which is "
            f"{image.height} x {image.width}."
        )
    return int(point[0]), int(point[1])


def patch_window(
    settings: Settings, images: Mapping[str, Image], image: Image, point: tuple[float, float]
) -> Window:
    """Return the image pixels of the patch under a point."""
    sides = patch_size(settings, images, image)
    axes = []
    for pixel, side, size in zip(
        check_point(image, point), sides, (image.height, image.width), strict=True
    ):
        patch = (pixel + 0.5) // side
        start, stop = (math.ceil(edge * side - 0.5) for edge in (patch, patch + 1))
        axes.append(slice(start, min(stop, size)))
    return axes[0], axes[1]
