"""What projects and models share: settings and labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from ....features.settings import MIN_SIZES, Settings, Spread
from ...annotating import MAX_LABEL_VALUE, MAX_LABELS
from ...state import Label
from ..records import Name, PixelSize, Record, require, require_distinct

LabelValue = Annotated[int, Field(ge=1, le=MAX_LABEL_VALUE)]
MinSize = Annotated[int, Field(ge=0, le=MIN_SIZES[-1])]


class SettingsRecord(Record):
    holds = Settings

    models: tuple[Name, ...]
    spread: Spread
    patch_size: int
    downsample: float | None
    pixel_size: PixelSize | None
    weights: str | None
    min_size: MinSize | None = None


class LabelRecord(Record):
    holds = Label

    name: Name
    value: LabelValue
    colour: str = Field(pattern="^#[0-9a-f]{6}$")
    overlaps: bool
    background: bool = False


def check_labels(labels: Sequence[LabelRecord]) -> None:
    require(len(labels) <= MAX_LABELS, f"has over {MAX_LABELS} labels", "labels")
    require_distinct((label.name for label in labels), "labels")
    require_distinct((label.value for label in labels), "labels")
