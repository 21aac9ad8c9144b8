"""Telling a click from a drag."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import numpy as np

CLICK_SLACK = 4
"""How many screen pixels the mouse may move during a click."""


def is_click(event: Any) -> Generator[None, None, bool]:
    """Wait for the mouse's release, and tell whether it has stayed in place."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move":
        yield
    return np.abs(event.pos - start).max() <= CLICK_SLACK
