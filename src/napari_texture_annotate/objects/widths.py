"""How many features each classifier of a class is given, to check a stored one against."""

from __future__ import annotations

import math

from .structure import RELATIONS


def appearance(channels: int) -> int:
    """Of `features.appearance`: colour and three contrasts, and 24 of texture and level."""
    return 4 * channels + 24


def paper_features(channels: int) -> int:
    """Of `features.PaperFeatures`."""
    return channels + 12


def forms(areas: int) -> int:
    """Of `Bodies.forms`."""
    return 3 + 2 * areas * (areas > 1)


def edge_features(channels: int, areas: int) -> int:
    """Of the pixels that `edges` redraws, which are placed between pairs of areas."""
    pairs = 2 * areas - 1
    return 9 + 3 * areas + 8 * pairs + 4 * channels


def graph_vector(nodes: int) -> int:
    """Of `structure.graph_vector`."""
    return len(RELATIONS) * math.comb(nodes, 2)
