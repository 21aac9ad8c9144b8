"""The categories of images as a table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..parallel import Progress, silent

if TYPE_CHECKING:
    from ..project.result import Result
    from .tables import Row


def category_rows(
    result: Result, images: Iterable[str] | None = None, progress: Progress = silent
) -> list[Row]:
    """Return rows for `write_csv`, if there are categories: each image's, with its rule."""
    state, rules = result.state, result.rules(progress)
    return [
        {
            "image": name,
            "group": state.group(name),
            "category": category or "",
            "example": name in state.categories.get(category or "", ()),
            "rule": rules.get(category or "", ""),
        }
        for name, category in (result.categories(images, progress) if rules else {}).items()
    ]
