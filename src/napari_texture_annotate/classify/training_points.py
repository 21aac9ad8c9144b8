"""The example points that vote: a bounded choice, in an order that their content decides."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..features.hashing import content_hash
from ..features.models.base import PIXEL
from .memory import Memory
from .points import Points, chosen, joined
from .society import Society

MAX_POINTS = 1024


@dataclass(frozen=True, eq=False)
class Basis:
    """A mark is one connected patch of paint."""

    points: Points
    features: Points
    """The same points, before the collection's metrics."""
    values: NDArray[np.int64]
    negative: NDArray[np.bool_]
    marks: NDArray[np.uint64]
    ranks: NDArray[np.int64]
    """0 for the best point of each mark, and so on."""
    identities: NDArray[np.uint64]
    places: NDArray[np.int64]
    """(points, 3): an index into the evidence's planes, or -1 if remembered; then y and x."""

    def take(self, rows: NDArray) -> Basis:
        arrays = (self.values, self.negative, self.marks, self.ranks, self.identities, self.places)
        return Basis(
            chosen(self.points, rows), chosen(self.features, rows), *(a[rows] for a in arrays)
        )

    @classmethod
    def join(cls, parts: Sequence[Basis]) -> Basis:
        names = ("values", "negative", "marks", "ranks", "identities", "places")
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
        return cls(joined([p.points for p in parts]), joined([p.features for p in parts]), *arrays)

    @classmethod
    def recall(cls, society: Society, value: int, memory: Memory) -> Basis:
        for name, revision in society.recipe.revisions:
            if memory.revisions.get(name) != revision:
                raise InputError(
                    f"A label was brought from a model without the texture model {name!r}: switch "
                    "that off, or delete the label."
                )
        features = {
            name: memory.features[name] for name in (*(m.name for m in society.members), PIXEL.name)
        }
        points = {m.name: m.projection.rows(features[m.name]) for m in society.members}
        order = np.argsort(memory.marks, kind="stable")
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order)) - memory.marks[order].searchsorted(memory.marks[order])
        return Basis(
            points | {PIXEL.name: society.guide.components(features[PIXEL.name])},
            features,
            np.full(len(ranks), value),
            memory.negative,
            memory.marks,
            ranks,
            content_hash(np.hstack([points[m.name] for m in society.members])),
            np.full((len(ranks), 3), -1),
        )

    def bounded(self) -> Basis:
        """Keep at most `MAX_POINTS`. Each mark's best point comes first, and labels take turns."""
        # Each remembered label brings the others' examples as negatives, unless they came too.
        remembered = self.negative & (self.places[:, 0] < 0)
        echoes = remembered & np.isin(self.identities, self.identities[~self.negative])
        kinds, pixels = 2 * self.values + self.negative, content_hash(self.points[PIXEL.name])
        order = np.lexsort((self.marks, pixels, self.identities, self.ranks, kinds))
        order = order[~echoes[order]]
        turns = np.arange(len(order)) - kinds[order].searchsorted(kinds[order])
        return self.take(order[np.sort(np.argsort(turns, kind="stable")[:MAX_POINTS])])
