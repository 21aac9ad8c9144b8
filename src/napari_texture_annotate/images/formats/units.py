"""Lengths and times in the units that files name."""

from __future__ import annotations

import math
from typing import Any

_METRES = {
    **dict.fromkeys(("pm", "picometer"), 1e-12),
    **dict.fromkeys(("å", "a", "angstrom", "ångström"), 1e-10),
    **dict.fromkeys(("nm", "nanometer"), 1e-9),
    **dict.fromkeys(("μm", "um", "micron", "micrometer"), 1e-6),
    **dict.fromkeys(("mm", "millimeter"), 1e-3),
    **dict.fromkeys(("cm", "centimeter"), 1e-2),
    **dict.fromkeys(("m", "meter"), 1.0),
    **dict.fromkeys(("km", "kilometer"), 1e3),
    **dict.fromkeys(("in", "inch", "inche"), 0.0254),
}
_SECONDS = {
    **dict.fromkeys(("ns", "nanosecond"), 1e-9),
    **dict.fromkeys(("μs", "us", "usec", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}


def micrometres(length: Any, unit: str | None) -> float | None:
    """Convert a length, or return None if it is no length or its unit is none, such as "pixel"."""
    return _converted(length, unit, _METRES, 1e6)


def seconds(time: Any, unit: str | None) -> float | None:
    """Convert a span of time, or return None if it is none."""
    return _converted(time, unit, _SECONDS, 1)


def _converted(
    amount: Any, unit: str | None, units: dict[str, float], scale: float
) -> float | None:
    name = str(unit).strip().casefold().replace("metre", "meter")
    try:
        factor = units.get(name) or units[name.removesuffix("s")]
        # Twelve digits, so that 500 nm and 0.5 µm are the same number.
        value = float(f"{float(amount) * factor * scale:.12g}")
    except (KeyError, TypeError, ValueError):
        return None
    return value if 0 < value < math.inf else None


def pixel_size(y: float | None, x: float | None) -> tuple[float, float] | None:
    """Return (y, x), taking pixels to be square if only one side is known."""
    either = y or x
    return (y or either, x or either) if either else None
