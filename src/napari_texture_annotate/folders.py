"""Where the package keeps files of its own."""

import os
from pathlib import Path

import platformdirs

APP = "napari-texture-annotate"
HOME_VARIABLE = "TEXTURE_ANNOTATE_HOME"


def cache_folder() -> Path:
    """Holds what can be computed again."""
    home = os.environ.get(HOME_VARIABLE)
    return Path(home, "cache") if home else platformdirs.user_cache_path(APP)


def autosave_folder() -> Path:
    """Holds work that was not saved."""
    home = os.environ.get(HOME_VARIABLE)
    return (Path(home) if home else platformdirs.user_data_path(APP)) / "autosave"
