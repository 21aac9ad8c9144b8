"""Saving a project, and opening it again."""

from __future__ import annotations

from .history import History


class Saving(History):
    pass
