"""Text files, within a limit on their size."""

from __future__ import annotations

import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from ...errors import InputError


def read_text(path: Path, limit: int) -> str:
    """Decode as Unicode, or as Western Windows spreadsheets write. Call inside `reading`."""
    if (size := path.stat().st_size) > limit:
        raise InputError(f"it has {size:,} bytes, and the limit for its kind is {limit:,}")
    encodings = ["utf_8", "utf_16", "cp1252"]
    readings = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=9)
    # Nearly any bytes are valid Windows text, so it is the last choice however likely it looks.
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None or "\0" in str(text):
        raise InputError("it is no text in UTF-8; from a spreadsheet, save it as CSV")
    return unicodedata.normalize("NFC", str(text))  # As keyboards type accents, unlike macOS.
