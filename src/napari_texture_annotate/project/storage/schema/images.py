"""Images, the pixels marked on them, and the description of a model's input."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ....images import Image, limits
from ....images.description import Description, Overrides
from ....images.header import UNUSED, Header
from ....images.identity import Stamp, digest
from ....images.links import Link, StoredImage
from ....images.pixel_set import PixelSet
from ....images.sources import MissingSource
from ....images.value_range import ValueRange
from ...collection import lies_on
from ..records import (
    Array,
    Booleans,
    Count,
    Name,
    PixelSize,
    Positive,
    Record,
    TypeCode,
    require,
    require_among,
    require_distinct,
)

Length = Annotated[int, Field(ge=1, lt=2**40)]
Channels = Annotated[int, Field(ge=1, le=limits.MAX_CHANNELS)]
Choice = Annotated[tuple[Count, ...], Field(min_length=1, max_length=limits.MAX_CHANNELS)]
Axes = Annotated[str, Field(pattern=r"^[TZCYXS.]*$")]


class HeaderRecord(Record):
    holds = Header

    shapes: tuple[tuple[Length, ...], ...] = Field(min_length=1)
    axes: Axes
    dtype: TypeCode
    lazy: bool
    rgb: bool
    alpha: bool
    alpha_guessed: bool
    pixel_size: PixelSize | None
    z_spacing: Positive | None
    z_aspect: Positive | None
    time_step: Positive | None
    translation: tuple[float, float, float, float] | None
    channel_names: tuple[str, ...]
    duration: float | None = Field(ge=0)
    position: Count
    positions: Count
    companions: Count
    group: str | None
    orientation: int = Field(ge=1, le=8)
    no_data: float | None = Field(allow_inf_nan=True)
    data_bar: Count
    converted_to: TypeCode | None
    gain: Positive
    greyed: bool

    def check(self) -> None:
        require_distinct(self.axes.replace(UNUSED, ""), "axes")
        require({"Y", "X"} <= set(self.axes), "lacks Y or X", "axes")
        for shape in self.shapes:
            require(len(shape) == len(self.axes), f"does not fit the axes {self.axes}", "shapes")
        lengths = dict(zip(self.axes, self.shapes[0], strict=True))
        require(not self.alpha or lengths.get("S", 1) > 1, "needs an axis of samples", "alpha")
        require(not self.greyed or lengths.get("S", 1) - self.alpha == 3, "needs RGB", "greyed")
        require(self.position < self.positions, "is past the last one", "position")
        require(self.data_bar < lengths["Y"], "covers the whole image", "data_bar")


class LinkRecord(Record):
    holds = Link

    relative: str | None
    absolute: str
    stamp: tuple[int, int, int] | None

    def assemble(self, **attributes: Any) -> Link:
        return super().assemble(**attributes | {"stamp": self.stamp and Stamp(*self.stamp)})


class ImageRecord(Record):
    holds = StoredImage
    fixed: ClassVar = {"layout": ""}

    name: Name
    fingerprint: str
    header: HeaderRecord
    layout: str
    """A checksum of how the pixels are stored, since a linked file is not opened to compare."""
    override: HeaderRecord | None
    chosen: Choice | None
    link: LinkRecord | None
    levels: tuple[Array, ...]
    parts: tuple[ImageRecord, ...]

    @classmethod
    def fields_of(cls, value: StoredImage) -> dict[str, Any]:
        return super().fields_of(value) | {"layout": layout_checksum(vars(value.header))}

    def without_pixels(self) -> Image:
        """Return the image without its pixels, to check what is marked on it."""
        header = Header(**dict(self.override or self.header))
        return Image(self.name, MissingSource(header, "", None, None), header, self.chosen)

    def check(self) -> None:
        header, image = self.header, self.without_pixels()
        require(self.layout == layout_checksum(dict(header)), "is damaged", "header")
        for name in "shapes", "dtype", "position":
            same = getattr(image.header, name) == getattr(header, name)
            require(same, "is not the header's", "override", name)
        require_among(self.chosen or (), range(image.header.channels), "channel", "chosen")
        require(image.planes <= limits.MAX_PLANES, "has too many planes", "header")
        require(bool(self.link) + bool(self.levels) + bool(self.parts) < 2, "has two sources")
        if self.levels:
            shapes = tuple(level.shape for level in self.levels)
            same = shapes == header.shapes and np.dtype(self.levels[0].dtype) == header.dtype
            require(same, "has another shape or type than the header", "levels")
        if parts := [part.without_pixels() for part in self.parts]:
            shapes = tuple((sum(each.channels for each in parts), *part.shape) for part in parts)
            require(set(shapes) == {header.shapes[0]}, "does not fit the header", "parts")


def layout_checksum(header: dict[str, Any]) -> str:
    shapes = [list(map(int, shape)) for shape in header["shapes"]]
    return digest(repr((shapes, header["axes"], header["dtype"], int(header["position"]))))[:8]


class PixelsRecord(Record):
    holds = PixelSet

    mask: Booleans
    origin: tuple[int, int]
    step: int = Field(ge=1, le=limits.MAX_SIDE)

    def check(self) -> None:
        self.expect(mask=(None, None))

    def check_on(self, image: Image, *place: object) -> None:
        inside = lies_on(image, self.origin, self.mask.shape, self.step)
        require(inside, f"reaches far outside image {image.name!r}", *place)

    def check_values(self, value: PixelSet) -> None:
        require(value.mask.any(), "is empty", "mask")


class ValueRangeRecord(Record):
    holds = ValueRange

    dtype: TypeCode
    low: float
    dimmest: float
    high: float
    bits: int | None = Field(ge=8, le=16)
    step: Positive

    def check(self) -> None:
        require(self.low <= self.dimmest <= self.high, "has its ends in the wrong order")


class OverridesRecord(Record):
    holds = Overrides

    axes: tuple[tuple[Axes, Axes], ...]
    pixel_sizes: tuple[tuple[PixelSize | None, PixelSize], ...]
    z_spacings: tuple[tuple[Positive | None, Positive], ...]
    channels: tuple[tuple[Count, Choice], ...]
    tags_wrong: bool

    def check(self) -> None:
        for count, chosen in self.channels:
            require_among(chosen, range(count), "channel", "channels")


class DescriptionRecord(Record):
    holds = Description

    channels: Channels
    rgb: bool
    sound: bool
    channel_names: tuple[str, ...]
    dyes: bool
    plane_axes: Axes
    pixel_size: PixelSize | None
    z_spacing: Positive | None
    values: ValueRangeRecord | None
    overrides: OverridesRecord

    def check(self) -> None:
        named = len(self.channel_names) in (0, self.channels)
        require(named, f"does not name {self.channels} channel(s)", "channel_names")
        require(self.channels == 3 or not self.rgb, "needs three channels", "rgb")
