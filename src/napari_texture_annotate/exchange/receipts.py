"""The lines of an output folder's ledger. Anybody may have written them, so each is checked."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from .filenames import is_plain_name
from .tables import Row

PRIVATE = ".texture-annotate"
LEDGER = Path(PRIVATE, "ledger.jsonl")


@dataclass(frozen=True)
class Receipt:
    """What was made of one input, or that one table or report was written."""

    source: str
    """The input: a path from the folder, or the name of a project's image or of a table."""
    maker: str
    """A digest of the model or project."""
    version: str | None = None
    """A digest of the input, as it was read. None if that cannot be told."""
    kinds: list[str] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    """Its rows of each of the folder's tables."""
    stem: str = ""
    files: dict[str, str] = field(default_factory=dict)
    """Each file's name, and a digest of its content."""
    location: str = ""
    """The input file's absolute path, which holds when the output folder moves alone."""
    fingerprint: str = ""
    """A digest of the input file's content, which holds when that moves."""
    position: int | None = None
    """Which of that file's images it is, if there are several."""
    formerly: str = ""
    """The `source` that this input had before it moved."""
    preview: str = ""
    """A slide's labels, small and packed, so that the report need not label it again."""


def read_receipts(folder: Path) -> list[Receipt]:
    """Return a folder's receipts, the oldest first. The files of a bad one are nobody's."""
    if not (folder / LEDGER).is_file():
        return []
    receipts = []
    for line in (folder / LEDGER).read_bytes().splitlines():
        # A kill may have cut a line short, before its files were put in place.
        with suppress(AttributeError, RecursionError, TypeError, ValueError):
            if _is_sound(receipt := Receipt(**json.loads(line))):
                receipts.append(receipt)
    return receipts


def append_receipt(folder: Path, receipt: Receipt) -> None:
    with (folder / LEDGER).open("a", encoding="ascii") as ledger:
        ledger.write("\n" + json.dumps(vars(receipt), default=np.generic.item))


def summary_paths(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """Find tables such as "areas.csv", which has a number if a file of the user's has its name."""
    ours = {each.source: file for each in read_receipts(folder) for file in each.files}
    paths = {name: folder / ours.get(name, name) for name in names}
    return {name: path for name, path in paths.items() if path.is_file()}


def without_outputs(paths: Iterable[Path]) -> list[Path]:
    """Leave out the files that an earlier export or batch wrote, into any folder."""
    written = cache(lambda folder: {name for each in read_receipts(folder) for name in each.files})
    return [path for path in paths if path.name not in written(path.parent)]


def _is_sound(receipt: Receipt) -> bool:
    texts = [receipt.source, receipt.maker, receipt.location, receipt.fingerprint, receipt.formerly]
    texts += [receipt.preview, *receipt.kinds, *receipt.files.values()]
    cells = (cell for rows in receipt.tables.values() for row in rows for cell in row.values())
    return (
        all(isinstance(text, str) and "\0" not in text for text in texts)
        and isinstance(receipt.version, str | None)
        and isinstance(receipt.position, int | None)
        and all(map(is_plain_name, [receipt.stem, *receipt.files]))
        and all(isinstance(cell, str | int | float | None) for cell in cells)
    )
