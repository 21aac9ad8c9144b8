"""Whether a window can open. Qt ends the process when it finds out by itself."""

import os
import sys
from importlib.util import find_spec

from ..errors import InputError


def _obstacle() -> str | None:
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        return "There is no display to open a window on."
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "A window needs Qt: pip install 'napari-texture-annotate[qt]'."
    return None


def has_window() -> bool:
    return _obstacle() is None


def require_window() -> None:
    if sentence := _obstacle():
        raise InputError(sentence)
