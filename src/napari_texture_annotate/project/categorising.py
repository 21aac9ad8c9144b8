"""Edits to the categories of whole images."""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import InputError, unknown
from .collection import without
from .history import History


class Categorising(History):
    def add_category(self, name: str, images: Iterable[str]) -> None:
        """Give images as examples of a category, such as "malignant", which is made if new.

        An image is an example of one category at most, so it leaves any other.
        """
        if not name.strip():
            raise InputError("A category needs a name.")
        given = frozenset(self.state.image(image).name for image in images)
        categories = {other: names - given for other, names in self.state.categories.items()}
        self._edit(categories={**categories, name: categories.get(name, frozenset()) | given})

    def remove_category(self, name: str) -> None:
        if name not in self.state.categories:
            raise unknown("category", name, self.state.categories)
        self._edit(categories=without(self.state.categories, name))
