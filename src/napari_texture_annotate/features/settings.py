"""The choices that decide how labels spread."""

from __future__ import annotations

import os
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from ..errors import InputError, unknown

Spread = Literal["covers", "similar", "everything"]
SPREADS: tuple[Spread, ...] = get_args(Spread)
PATCH_SIZES = range(4, 513)
MIN_SIZES = range(1_000_001)


@dataclass(frozen=True)
class Settings:
    models: tuple[str, ...]
    """The names of the models in the society."""
    spread: Spread = "similar"
    """How far a label goes: over its covers, to all that looks alike, or to every pixel."""
    patch_size: int = 32
    """The side of a patch, in pixels at the working resolution."""
    downsample: float | None = None
    """How many times coarser than the images the work is done; None follows the marks."""
    pixel_size: tuple[float, float] | None = None
    """The (y, x) size in micrometres that images are brought to before downsampling; None is the
    median of the marked images."""
    weights: str | None = None
    """A folder that holds the deep model's weights; None asks the model hub."""
    min_size: int | None = None
    """Specks and holes of fewer pixels, or voxels, are filled from around them. The pixels are
    those of `pixel_size`, before downsampling. None follows the marks, and 0 removes nothing."""

    def __post_init__(self) -> None:
        if not self.models:
            raise InputError("At least one texture model must be switched on.")
        if self.spread not in SPREADS:
            raise unknown("spread", self.spread, SPREADS)
        if self.patch_size not in PATCH_SIZES:
            raise InputError(
                f"The patch size must be a whole number from {PATCH_SIZES[0]} to "
                f"{PATCH_SIZES[-1]}, not {self.patch_size!r}."
            )
        if self.pixel_size is not None and (len(self.pixel_size) != 2 or min(self.pixel_size) <= 0):
            raise InputError(f"A pixel size is two positive numbers, not {self.pixel_size!r}.")
        object.__setattr__(self, "patch_size", int(self.patch_size))
        if self.min_size is not None:
            if not isinstance(self.min_size, Real) or not (
                0 <= self.min_size <= MIN_SIZES[-1] and self.min_size % 1 == 0
            ):
                raise InputError(
                    f"The smallest size must be a whole number of pixels from 0 to "
                    f"{MIN_SIZES[-1]:,}, or None to follow the marks, not {self.min_size!r}."
                )
            object.__setattr__(self, "min_size", int(self.min_size))
        if self.weights is not None:
            object.__setattr__(self, "weights", os.fspath(self.weights))
        if self.downsample is not None and not 1 <= self.downsample <= 1024:
            raise InputError(f"Downsampling must be from 1 to 1024, not {self.downsample!r}.")
