"""Keeping Python's interpreter from stalling the window while jobs run."""

from __future__ import annotations

import gc
import sys

SWITCH_INTERVAL = 0.0005
"""In seconds. The Qt thread waits this long for a busy job each time that it re-enters Python,
which it does dozens of times a frame. Python's own choice is ten times as long."""

_USUAL_INTERVAL, _USUAL_THRESHOLDS = sys.getswitchinterval(), gc.get_threshold()
_OLDEST = 2


class Pacing:
    """Lasts from the opening of a window to its closing.

    A full garbage collection stops every thread, and walks all the objects of napari and its
    libraries for a third of a second. So those that have survived one are set aside, until a
    moment at which nobody will notice.
    """

    def __init__(self) -> None:
        sys.setswitchinterval(SWITCH_INTERVAL)
        young, middle, _ = _USUAL_THRESHOLDS
        gc.set_threshold(young, middle, 2)  # Often, so that each one is short.
        gc.freeze()
        gc.callbacks.append(_set_survivors_aside)

    def collect(self) -> None:
        """Free the garbage among all that was set aside."""
        gc.unfreeze()
        gc.collect()

    def end(self) -> None:
        gc.callbacks.remove(_set_survivors_aside)
        if _set_survivors_aside not in gc.callbacks:  # It is listed once for each window.
            gc.unfreeze()
            gc.set_threshold(*_USUAL_THRESHOLDS)
            sys.setswitchinterval(_USUAL_INTERVAL)


def _set_survivors_aside(phase: str, info: dict[str, int]) -> None:
    if phase == "stop" and info["generation"] == _OLDEST:
        gc.freeze()
