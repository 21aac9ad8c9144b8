"""The migration from format version 1. Nothing else knows that format."""

from .documents import migrated

__all__ = ["migrated"]
