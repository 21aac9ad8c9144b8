"""Leaving unlabelled what is unlike every example.

A place is judged by its likeness to the nearest positive, against how alike the marks themselves
are to their nearest other mark. Limits are multiples of that typical gap, one minus likeness.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..features.compiled import Floats

LEAST_GAP = 0.22
"""Marks on a very steady texture would otherwise rule out its slightest change."""
SURE = (1.08, 0.95)
"""Closer than this, a place is familiar whatever lies around it. The pair is for a few marks and
for a great many: the more the user has shown, the less is left to surprise."""
AROUND = (1.25, 1.10)
"""Otherwise its surroundings must be this close: odd spots are common, odd expanses are not."""
NEVER = 1.7
"""Past this it is unfamiliar, whatever lies around it. With nothing to tell a label from, the vote
cannot draw its border, so this limit starts at `SURE` and moves out as other marks come."""
MANY_MARKS = 40
LEAST_SEEN = 16
"""With fewer sampled places on the marked images, they say too little to widen the limits."""
SEEN_QUANTILES, SEEN_SLACK = (0.2, 0.01), (0, 0.03)
"""The `AROUND` and `NEVER` limits widen to these quantiles of those places, less the slack."""
UNRELATED = (0.535, 0.45)
"""At most the likeness of two places taken at random, which is about 0.54 in any collection."""
REACHES = (1, 3, 6)
SLOPE, MOST = 40, 1.5


def thresholds(
    alike: Floats, sources: NDArray, contrasts: int, kinship: float
) -> tuple[float, ...]:
    """Return the likeness at `SURE`, `AROUND` and `NEVER`.

    Parameters
    ----------
    alike, sources
        The positives' likeness to each other, and the tile or mark that each comes from.
    contrasts
        How many marks are not positives of the commonest label.
    kinship
        The collection's own estimate, which stands in while marks are few.
    """
    nearest = (alike * (sources[:, None] != sources)).max(axis=1, initial=0)
    gap = max(1 - float(np.median([*np.maximum(nearest, kinship), kinship])), LEAST_GAP)
    early = 1 / (1 + (contrasts / MANY_MARKS) ** 2)
    sure, around = (many + (few - many) * early for few, many in (SURE, AROUND))
    never = sure + (NEVER - sure) * contrasts / (contrasts + 3)
    return tuple(1 - gap * limit for limit in (sure, around, never))


def relaxed(limits: Floats, seen: Floats, alike: Floats) -> Floats:
    """Widen several labels' limits to take in most of the images that the user has marked.

    `seen` is the likeness of sampled places on those to the nearest positive. One dab far from any
    cell should still label the ground between crowded cells; only a gross difference stays out.
    Sparse objects escape the sample and differ widely, so a spot in familiar surroundings may also
    be as odd as the two least `alike` positives are to each other.
    """
    limits = np.minimum(limits, np.array([1, 1, alike.min(initial=1)], np.float32))
    if len(seen) < LEAST_SEEN:
        return limits
    around, never = np.maximum(np.quantile(seen, SEEN_QUANTILES) - SEEN_SLACK, UNRELATED)
    return np.minimum(limits, np.array([1, around, never], np.float32))


def penalty(limits: Floats, here: Floats, around: Floats) -> Floats:
    """Return what places lose, by contest. `limits` is (contests, 3), the rest (contests, ...)."""
    sure, wide, never = limits.T[..., None, None]
    shortfall = np.minimum(sure - here, np.maximum(wide - around, never - here))
    return -np.clip(shortfall * SLOPE, 0, MOST)
