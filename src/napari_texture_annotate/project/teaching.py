"""Edits to object classes and their examples."""

from __future__ import annotations

from .collection import Collection


class Teaching(Collection):
    pass
