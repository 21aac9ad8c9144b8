"""The columns of tables, and their numbers in words."""

from __future__ import annotations

import math

from .groups import MEAN

_UNITS = {"um": "µm", "um2": "µm²", "um3": "µm³", "px": "pixels", "s": "s"}
_SHARES = ("share", "doubt", "unsure", "unlike")
_SCORES = ("iou", "precision", "recall")
_NAMED = {"share": "share (%)", "pixels": "size (pixels)"}
_STATISTICS = {"min": "lowest", "max": "highest", "std": "spread of", "sum": "total"}


def in_words(column: str) -> str:
    """Turn "mean_area_um2" into "Mean area (µm²)", and "count:spot" into "Count of spot"."""
    own = column.removeprefix(MEAN)
    words = _own_words(own)
    if own != column:
        words = f"{words}, per object" if ":" in own else f"mean {words}"
    return words[0].upper() + words[1:] if words[:1].islower() else words


def figure(value: float, column: str = "") -> str:
    """Write a number of a column to about four digits, and a share in percent."""
    if math.isnan(value):
        return "-"
    if column in _SHARES:
        return f"{value:.1%}"
    if column in _SCORES:
        return f"{value:.3f}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _own_words(column: str) -> str:
    first, colon, rest = column.partition(":")
    if colon and first.startswith("intensity_"):
        statistic = first.removeprefix("intensity_")
        return f"{_STATISTICS.get(statistic, statistic)} intensity of {rest}"
    if colon:
        return f"count of {rest}" if first == "count" else f"{first}: {_own_words(rest)}"
    quantity, _, unit = column.rpartition("_")
    if unit in _UNITS:
        return f"{quantity.replace('_', ' ')} ({_UNITS[unit]})"
    return _NAMED.get(column, column.replace("_", " "))
