"""Files that hold several images, such as the fields of one well."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeVar

from ...errors import InputError

Found = TypeVar("Found")

THUMBNAIL_RATIO = 16
"""An undescribed plane with this many times fewer pixels than another is a thumbnail."""
_ANCILLARY = re.compile(r"\b(label|macro|thumbnail|overview|preview)\b", re.IGNORECASE)


def is_ancillary(name: str) -> bool:
    """Tell the names that slide scanners give to their small pictures of the whole slide."""
    return bool(_ANCILLARY.search(name))


def at_position(images: Sequence[Found], position: int) -> Found:
    if position not in range(len(images)):
        raise InputError(f"it has positions 0 to {len(images) - 1}, not {position!r}")
    return images[int(position)]
