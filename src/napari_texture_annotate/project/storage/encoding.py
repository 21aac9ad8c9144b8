"""Trees of dataclasses, mappings, tuples and arrays as JSON text and named arrays, and back."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...images.identity import digest

Value = TypeVar("Value")


class Encoded(NamedTuple):
    text: str
    arrays: dict[str, NDArray]
    """By a name that their content decides."""


def own_fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init}


class Encoder:
    """Remembers the last value's parts, so that encoding its successor costs only what changed.

    `fields_of` gives what is written for a dataclass.
    """

    def __init__(self, fields_of: Callable[[Any], Mapping[str, Any]] = own_fields) -> None:
        self._fields_of = fields_of
        self._known: dict[int, tuple[Any, Encoded]] = {}
        self._seen: dict[int, tuple[Any, Encoded]] = {}

    def encode(self, value: Any) -> Encoded:
        arrays: dict[str, NDArray] = {}
        text = self._text(value, arrays)
        self._known, self._seen = self._seen, {}
        return Encoded(text, arrays)

    def _text(self, value: Any, arrays: dict[str, NDArray]) -> str:
        if value is None or isinstance(value, str | int | float):
            return json.dumps(value)
        if isinstance(value, np.ndarray) or is_dataclass(value):
            # The entry holds the value too, so that its id cannot pass to another object.
            entry = self._known.get(id(value)) or (value, self._anew(value))
            self._seen[id(value)] = entry
            arrays.update(entry[1].arrays)
            return entry[1].text
        if isinstance(value, Mapping):
            pairs = (f"{json.dumps(str(k))}:{self._text(v, arrays)}" for k, v in value.items())
            return "{" + ",".join(pairs) + "}"
        if isinstance(value, tuple | list | set | frozenset):
            items = [self._text(item, arrays) for item in value]
            return f"[{','.join(items if isinstance(value, tuple | list) else sorted(items))}]"
        if isinstance(value, np.generic):
            return json.dumps(value.item())
        if isinstance(value, range):
            return json.dumps([value.start, value.stop, value.step])
        if isinstance(value, PurePath):
            return json.dumps(value.as_posix())
        raise TypeError(f"A {type(value).__name__} cannot be stored.")

    def _anew(self, value: Any) -> Encoded:
        if isinstance(value, np.ndarray):
            name = digest(repr((value.shape, value.dtype.str)), value)
            entry = {"$array": name, "shape": value.shape, "dtype": value.dtype.str}
            return Encoded(json.dumps(entry, separators=(",", ":")), {name: value})
        arrays: dict[str, NDArray] = {}
        return Encoded(self._text(self._fields_of(value), arrays), arrays)
