"""Keeping what was computed, in memory and on disk, each within a bound."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from ..atomic import atomic
from ..folders import cache_folder

Value = TypeVar("Value")

DISK_BYTES = 8 << 30
_SWEEP_BYTES = DISK_BYTES // 32


def size_of(value: object) -> int:
    """Count the bytes of the arrays in a value, and a little for everything else."""
    if isinstance(value, np.ndarray):
        return value.nbytes + 200
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return sum(map(size_of, value))
    return getattr(value, "nbytes", 0) + 200


class Memo:
    """Computes each value once, however many threads ask, and forgets the least recently used."""

    def __init__(self, limit_bytes: int, at_least: int = 1) -> None:
        """So many values are kept however large they are, rather than computed over and over."""
        heaviest = limit_bytes // at_least
        self._values: LRUCache = LRUCache(limit_bytes, lambda v: min(size_of(v), heaviest))
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            if (slot := self._values.get(key)) is None:
                slot = self._values[key] = _Slot()
        with slot.lock:
            if slot.value is _Slot.EMPTY:
                slot.value = compute()
                self.reweigh(key, slot)
            return slot.value

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def reweigh(self, key: Hashable, slot: _Slot | None = None) -> None:
        """Take note that a value has changed size."""
        with self._lock:
            if slot := slot or self._values.get(key):
                self._values[key] = slot


class _Slot:
    EMPTY: Any = object()

    def __init__(self) -> None:
        self.lock, self.value = threading.Lock(), self.EMPTY

    @property
    def nbytes(self) -> int:
        return size_of(self.value)


class DiskCache:
    """Named arrays on disk, by key. Any trouble with it only means computing them again."""

    def __init__(self) -> None:
        self._folder = cache_folder() / "features"
        self._unswept = _SWEEP_BYTES

    def path(self, key: object) -> Path:
        return self._folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]

    def get(self, key: object) -> dict[str, NDArray] | None:
        path = self.path(key)
        try:
            with (
                path.open("rb") as file,
                np.load(file) as arrays,
            ):  # the zip's checksums catch damage
                found = dict(arrays)
            os.utime(path)
        except Exception:  # damage can trip any of the parsers on the way
            return None
        return found

    def put(self, key: object, arrays: Mapping[str, Any]) -> None:
        path = self.path(key)
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with atomic(path, durable=False) as file:
                np.savez(file, allow_pickle=False, **arrays)
            self._unswept += path.stat().st_size
            if self._unswept >= _SWEEP_BYTES:
                self._unswept = 0
                self._sweep()

    def _sweep(self) -> None:
        files = [(path.stat(), path) for path in self._folder.iterdir()]
        room = DISK_BYTES - _SWEEP_BYTES
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            room -= status.st_size
            if room < 0:
                path.unlink(missing_ok=True)
