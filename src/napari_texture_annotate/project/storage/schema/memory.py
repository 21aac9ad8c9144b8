"""A label's examples as features. It is apart from `classifier`, which loads numba."""

from __future__ import annotations

from pydantic import Field

from ....classify.memory import Memory
from ....classify.sample import Sample
from ....features.models import PIXEL
from ....features.normalisation import Normalisation
from ....features.resolution import Resolution
from ..records import (
    LARGEST,
    Booleans,
    Integers,
    Number,
    PixelSize,
    Positive,
    Record,
    Singles,
    require,
    require_range,
)


class ResolutionRecord(Record):
    holds = Resolution

    pixel_size: PixelSize | None
    downsample: float = Field(ge=1, le=1024)
    volumetric: bool


class NormalisationRecord(Record):
    holds = Normalisation

    low: tuple[Number, ...] = Field(min_length=1)
    span: tuple[Positive, ...]
    bands: int | None = Field(ge=1)

    def check(self) -> None:
        require(len(self.span) == len(self.low), "is not as long as 'low'", "span")


class SampleRecord(Record):
    holds = Sample

    cells: dict[str, Singles]
    beside: dict[str, Singles]
    pixels: Singles

    def check(self) -> None:
        self.expect(pixels=(None, self.pixels.columns))
        require(self.beside.keys() == self.cells.keys(), "has other models than 'cells'", "beside")
        for name, vectors in self.cells.items():
            vectors.expect_shape((self.pixels.rows, None), "cells", name)
            self.beside[name].expect_shape(vectors.shape, "beside", name)


class MemoryRecord(Record):
    holds = Memory

    revisions: dict[str, int]
    normalisation: NormalisationRecord
    resolution: ResolutionRecord
    cells: dict[str, Singles]
    marks: Integers
    negative_cells: Booleans
    pixels: Singles
    areas: Singles
    negative_pixels: Booleans
    surroundings: SampleRecord
    min_size: int = Field(default=0, ge=0)

    @property
    def channels(self) -> int:
        return len(self.normalisation.low)

    def check(self) -> None:
        cells, pixels, around = self.marks.rows, self.areas.rows, self.surroundings
        self.expect(marks=(None,), negative_cells=(cells,), areas=(pixels,))
        self.expect(negative_pixels=(pixels,), pixels=(pixels, around.pixels.columns))
        models = self.revisions.keys() - {PIXEL}
        require(self.cells.keys() == models, "does not have each model once", "cells")
        require(around.cells.keys() == models, "does not have each model once", "surroundings")
        for name, vectors in self.cells.items():
            vectors.expect_shape((cells, around.cells[name].columns), "cells", name)

    def check_values(self, value: Memory) -> None:
        require_range(value.areas, 1 / LARGEST, LARGEST, "areas")
