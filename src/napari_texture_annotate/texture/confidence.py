"""The chance that a label is right, from the scores."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from .compiled import Floats


def chance(scores: Floats) -> Floats:
    """Map scores (..., layers), "no label" first, to the chance that the winner is right."""
    ranked = np.sort(np.insert(scores.clip(0, None), 0, 0, axis=-1), axis=-1)
    return expit(6 * (ranked[..., -1] - ranked[..., -2]) - 0.3)
