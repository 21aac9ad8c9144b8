"""Following inputs that were renamed, moved or deleted since a folder's last batch.

`inputs` are always this run's files, by source, with their links resolved.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from .filenames import image_stem
from .ledger import Ledger
from .receipts import Receipt


def follow_moves(
    ledger: Ledger, inputs: Mapping[str, Path], fingerprint: Callable[[str], str | None]
) -> None:
    """Hand the receipts of inputs that have moved to their new sources.

    The `fingerprint` of a source is asked for only if an earlier input is missing.
    """
    for source, path in inputs.items():
        receipt = ledger.receipts.get(source)
        if receipt and receipt.location not in ("", str(path)):  # Both have moved, together.
            _move(ledger, receipt, path)
    new = {
        _identity(path): path for source, path in inputs.items() if source not in ledger.receipts
    }
    lost: dict[str, list[Receipt]] = defaultdict(list)
    for receipt, path in _absent(ledger, inputs):
        if (identity := _identity(path)) is None:
            lost[receipt.fingerprint].append(receipt)
        elif same := new.get(identity):  # The outputs have moved, or the path is spelled otherwise.
            source = ledger.source_of(same, receipt.position)
            if source in inputs and source not in ledger.receipts:
                _move(ledger, receipt, same)
    if lost:
        _find_by_content(ledger, inputs, fingerprint, lost)


def stale_sources(ledger: Ledger, inputs: Mapping[str, Path]) -> list[str]:
    """Return the sources that were deleted, or whose pixels this run counts as other images.

    Where a whole folder is missing, it may just be on a drive that is not plugged in.
    """
    files = set(inputs.values())
    folders = {path.parent for path in files}

    def is_stale(path: Path) -> bool:
        if not os.path.lexists(path):
            return os.path.lexists(path.parent)
        # A file has other positions now, or slices have become a volume, or the reverse.
        return path in files or path.parent in files or path in folders

    return [receipt.source for receipt, path in _absent(ledger, inputs) if is_stale(path)]


def _identity(path: Path) -> object:
    """Name a file as its system does, which may ignore letter case. None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else path


def _absent(ledger: Ledger, inputs: Mapping[str, Path]) -> Iterator[tuple[Receipt, Path]]:
    """Yield the receipt of each earlier input that this run lacks, and where its file belongs."""
    folders = {path.parent for path in inputs.values()}
    for receipt in list(ledger.receipts.values()):
        if receipt.location and receipt.source not in inputs:
            file = receipt.source.removesuffix(f"/{receipt.position}")
            beside = Path(os.path.normpath(ledger.folder / file))
            yield receipt, beside if beside.parent in folders else Path(receipt.location)


def _find_by_content(
    ledger: Ledger,
    inputs: Mapping[str, Path],
    fingerprint: Callable[[str], str | None],
    lost: dict[str, list[Receipt]],
) -> None:
    folders = {}
    for source, path in inputs.items():
        if source not in ledger.receipts and (alike := lost.get(fingerprint(source) or "")):
            alike.sort(key=lambda each: Path(each.location).name == path.name)
            folders[Path(alike[-1].location).parent] = path.parent
            _move(ledger, alike.pop(), path)
    # What was changed or deleted in a folder that has moved goes with its neighbours.
    for receipt in (each for alike in lost.values() for each in alike):
        old = Path(receipt.location)
        if old.parent in folders and not os.path.lexists(old.parent):
            path = folders[old.parent] / old.name
            if ledger.source_of(path, receipt.position) not in ledger.receipts:
                _move(ledger, receipt, path)


def _move(ledger: Ledger, receipt: Receipt, path: Path) -> None:
    old, source = Path(receipt.location), ledger.source_of(path, receipt.position)
    moved = replace(receipt, source=source, formerly=receipt.source, location=str(path))
    named_after_folder = not receipt.stem.startswith(image_stem(old.name))
    if old.name != path.name or (named_after_folder and old.parent.name != path.parent.name):
        # The old name is on its files and inside them, so they are written again.
        ledger.record(replace(moved, stem="", version=None, tables={}))
        return
    regrouped = {"group": path.parent.name}
    tables = {
        name: [row | regrouped if row.get("group") == old.parent.name else row for row in rows]
        for name, rows in receipt.tables.items()
    }
    ledger.record(replace(moved, tables=tables))
