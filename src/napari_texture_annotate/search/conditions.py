"""What a query means: conditions on measurements, judged for all images at once."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .measurements import Measurements

PRESENT = 0.05
"""The share from which a label counts as being there, so that stray specks do not."""
APART = 0.1
"""The part of an image's side by which one label's middle must lead another's to be above it."""
COMPARISONS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
}


class Verdict(NamedTuple):
    """For each image: whether a condition holds, and how well, from 0 through 0.5 at its edge."""

    holds: NDArray[np.bool_]
    degree: NDArray


Categories = Mapping[str, Verdict]


class Condition(Protocol):
    def judge(self, table: Measurements, categories: Categories) -> Verdict: ...


@dataclass(frozen=True)
class Share:
    """The part that some label values together have of an image, or of a place in it."""

    values: tuple[int, ...]
    place: str | None = None

    def column(self, table: Measurements) -> NDArray:
        return table.share(self.values, self.place)


@dataclass(frozen=True)
class Count:
    kind: str

    def column(self, table: Measurements) -> NDArray:
        return table.count(self.kind)


Measure = Share | Count


@dataclass(frozen=True)
class Comparison:
    measure: Measure
    sign: str
    bound: float | Measure

    def judge(self, table: Measurements, categories: Categories) -> Verdict:
        values = self.measure.column(table)
        bound = self.bound.column(table) if isinstance(self.bound, Measure) else self.bound
        holds = COMPARISONS[self.sign](values, bound)
        if self.sign in ("=", "!="):
            return Verdict(holds, holds.astype(float))
        # A share can lead as far as 1. A count has no end, so its lead is of the count itself.
        most = 1 if isinstance(self.measure, Share) else values + 1
        lead = (values - bound) / np.maximum(np.where(values > bound, most - bound, bound), 1e-9)
        return Verdict(holds, (1 + (lead if ">" in self.sign else -lead)).clip(0, 2) / 2)


@dataclass(frozen=True)
class Precedes:
    """Two labels are there, and the `first` lies above the `second` (axis 0) or left of it (1)."""

    first: int
    second: int
    axis: int

    def judge(self, table: Measurements, categories: Categories) -> Verdict:
        lead = table.middle(self.second, self.axis) - table.middle(self.first, self.axis)
        both = np.minimum(table.share([self.first]), table.share([self.second])) >= PRESENT
        return Verdict(both & (lead > APART), both * (1 + lead - APART).clip(0, 2) / 2)


@dataclass(frozen=True)
class InCategory:
    name: str

    def judge(self, table: Measurements, categories: Categories) -> Verdict:
        return categories[self.name]


@dataclass(frozen=True)
class Not:
    condition: Condition

    def judge(self, table: Measurements, categories: Categories) -> Verdict:
        holds, degree = self.condition.judge(table, categories)
        return Verdict(~holds, 1 - degree)


@dataclass(frozen=True)
class AllOf:
    conditions: tuple[Condition, ...]

    def judge(self, table: Measurements, categories: Categories) -> Verdict:
        holds, degrees = zip(*(c.judge(table, categories) for c in self.conditions), strict=True)
        # The geometric mean puts first what meets every part well, not one part very well.
        return Verdict(np.all(holds, axis=0), np.prod(degrees, axis=0) ** (1 / len(degrees)))


@dataclass(frozen=True)
class AnyOf:
    conditions: tuple[Condition, ...]

    def judge(self, table: Measurements, categories: Categories) -> Verdict:
        holds, degrees = zip(*(c.judge(table, categories) for c in self.conditions), strict=True)
        return Verdict(np.any(holds, axis=0), np.max(degrees, axis=0))
