"""Edits to the categories of whole images."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..errors import InputError, unknown
from .collection import without
from .history import History

MAX_CATEGORIES = 255


class Categorising(History):
    @property
    def categories(self) -> Mapping[str, frozenset[str]]:
        """By category: the images given as its examples. `Result.categories` sorts all images."""
        return self.state.categories

    def add_category(self, name: str, images: str | Iterable[str]) -> None:
        """Give images as examples of a category, such as "malignant", which is made if new.

        An image is an example of one category at most, so it leaves any other.
        """
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A category needs a name, not {name!r}.")
        if name not in self.categories and len(self.categories) >= MAX_CATEGORIES:
            raise InputError(f"A project can have at most {MAX_CATEGORIES} categories.")
        given = self._known(images)
        categories = self._leaving(given)
        self._edit(categories={**categories, name: categories.get(name, frozenset()) | given})

    def uncategorise(self, images: str | Iterable[str]) -> None:
        """Take images out of the examples, so that the rules decide their category again."""
        if (categories := self._leaving(self._known(images))) != self.categories:
            self._edit(categories=categories)

    def remove_category(self, name: str) -> None:
        if name not in self.categories:
            raise unknown("category", name, self.categories)
        self._edit(categories=without(self.categories, name))

    def _known(self, images: str | Iterable[str]) -> frozenset[str]:
        names = [images] if isinstance(images, str) else images
        return frozenset(self.state.image(name).name for name in names)

    def _leaving(self, images: frozenset[str]) -> dict[str, frozenset[str]]:
        return {name: examples - images for name, examples in self.categories.items()}
