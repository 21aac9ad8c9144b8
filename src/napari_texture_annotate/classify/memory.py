"""A label's examples as features, so that they can teach in another project."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Memory:
    features: Mapping[str, NDArray]
    """By model: (points, features), before any collection's metric. "pixel" has scaled channels."""
    revisions: Mapping[str, int]
    marks: NDArray
    """For each point, a number for the mark that it came from."""
    negative: NDArray
    """For each point, whether it is a negative: one given as such, or another label's example."""
    low: tuple[float, ...]
    span: tuple[float, ...]
    """The scaling of pixel values under which the features were taken."""
    pixel_size: tuple[float, float] | None
    downsample: float
    """The resolution at which they were taken."""

    @property
    def scales(self) -> tuple:
        """Memories can serve together only if these are equal."""
        return self.low, self.span, self.pixel_size, self.downsample
