"""Edits to the categories of whole images, each from a state to the next. See `Project`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..errors import InputError, unknown
from .collection import without
from .state import State

MAX_CATEGORIES = 255


def add_category(state: State, name: str, images: str | Iterable[str]) -> State:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A category needs a name, not {name!r}.")
    if name not in state.categories and len(state.categories) >= MAX_CATEGORIES:
        raise InputError(f"A project can have at most {MAX_CATEGORIES} categories.")
    given = _known(state, images)
    categories = _leaving(state, given)
    categories[name] = categories.get(name, frozenset()) | given
    return replace(state, categories=categories)


def uncategorise(state: State, images: str | Iterable[str]) -> State:
    categories = _leaving(state, _known(state, images))
    return state if categories == state.categories else replace(state, categories=categories)


def remove_category(state: State, name: str) -> State:
    if name not in state.categories:
        raise unknown("category", name, state.categories)
    return replace(state, categories=without(state.categories, name))


def _known(state: State, images: str | Iterable[str]) -> frozenset[str]:
    names = [images] if isinstance(images, str) else images
    return frozenset(state.image(name).name for name in names)


def _leaving(state: State, images: frozenset[str]) -> dict[str, frozenset[str]]:
    return {name: examples - images for name, examples in state.categories.items()}
