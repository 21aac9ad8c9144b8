"""The chance that a label is right, from its lead over its rivals.

The curve is logistic in the lead. It is steeper with more labels, among which a lead is harder to
come by, and with more marks. Its constants were fitted once, over six kinds of image together.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..features.compiled import Floats

MOST_LABELS, MOST_MARKS_EACH = 16, 40
"""The range that the constants were fitted on."""
ALONE = (1.3, -1.1)
"""The slope and offset for a label that has nothing to be told from."""


def curve(classes: int, marks: int) -> tuple[float, float]:
    """Return the slope and offset for a contest. Its negatives count as one of its `classes`."""
    if classes < 2:
        return ALONE
    labels, each = min(classes, MOST_LABELS), min(marks / classes, MOST_MARKS_EACH)
    return 0.48 * labels**0.93 * each**0.36, 0.27 - 0.45 * np.log(labels)


def chance(scores: Floats, given: NDArray, contests: NDArray, curves: Floats) -> Floats:
    """Judge the `given` label, by position, at each pixel of (ys, xs, labels) `scores`."""
    own = np.take_along_axis(scores, given[..., None], axis=2)[..., 0]
    rival, contest = np.zeros_like(own), contests[given]
    for label in range(scores.shape[2]):
        against = (given != label) & (contest == contests[label])
        np.maximum(rival, scores[..., label] * against, out=rival)
    return expit(curves[contest, 0] * (own - rival) + curves[contest, 1])
