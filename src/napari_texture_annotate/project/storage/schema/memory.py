"""A label's examples as features. It is apart from `classifier`, which loads numba."""

from __future__ import annotations

from pydantic import Field

from ....classify.memory import Memory
from ..records import Booleans, Floats, Hashes, Number, PixelSize, Positive, Record, require


class MemoryRecord(Record):
    holds = Memory

    features: dict[str, Floats]
    revisions: dict[str, int]
    marks: Hashes
    negative: Booleans
    low: tuple[Number, ...] = Field(min_length=1)
    span: tuple[Positive, ...]
    pixel_size: PixelSize | None
    downsample: float = Field(ge=1, le=1024)

    def check(self) -> None:
        points = self.marks.rows
        self.expect(marks=(points,), negative=(points,))
        require(len(self.span) == len(self.low), "is not as long as 'low'", "span")
        for name in self.revisions:
            require(name in self.features, "is missing", "features", name)
        for name, vectors in self.features.items():
            vectors.expect_shape((points, None), "features", name)
