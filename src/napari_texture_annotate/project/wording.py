"""Words that the dock, the command line and the report share."""

from ..features.resolution import Resolution
from ..features.settings import Settings

ENOUGH_MARKS = 8
"""An estimate of accuracy from fewer examples would only mislead."""


def scale_in_words(resolution: Resolution, settings: Settings) -> str:
    """Say what the working scale is and why, such as "1/4 resolution (pinned)"."""
    return f"{resolution.sentence} ({'pinned' if settings.downsample else 'follows the marks'})"
