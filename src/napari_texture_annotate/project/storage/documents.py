"""Writing values as the schema declares them, and reading any version of them back."""

from __future__ import annotations

from os import PathLike
from typing import Any

from ...errors import InputError
from . import archive, version_1
from .encoding import Encoded, Encoder
from .records import Record, stored_fields


def write(path: str | PathLike, kind: str, record: type[Record], value: Any) -> None:
    """Store a value at exactly `path`, atomically, unless it could not be read back."""
    encoded = encode(schema_encoder(), record, value)
    try:
        _, data = archive.unwrapped(archive.wrapped(kind, encoded.text), kind)
        record.parse(data).load(lambda name, *_: encoded.arrays[name])
    except InputError as error:
        raise InputError(f"Cannot save the {kind} as {path}: {error}.") from error
    archive.write_encoded(path, kind, encoded)


def read(path: str | PathLike, kind: str, record: type[Record]) -> Any:
    """Return what a file holds.

    One that is missing, damaged, of another kind or of a newer version is an `InputError`.
    """
    with archive.checking(path, kind), archive.Arrays([path]) as arrays:
        return parse(archive.read_document(arrays.archive(path)), kind, record, arrays)


def schema_encoder() -> Encoder:
    return Encoder(stored_fields)


def encode(encoder: Encoder, record: type[Record], value: Any) -> Encoded:
    return encoder.encode(record.fields_of(value))


def parse(document: bytes, kind: str, record: type[Record], arrays: archive.Arrays) -> Any:
    """Return a document's value. Use it inside `archive.checking`."""
    version, data = archive.unwrapped(document, kind)
    if version == 1:
        data = version_1.migrated(data, kind, arrays)
    return record.parse(data).load(arrays)
