"""An output folder's tables and report, which are a view of the outputs that it holds now."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from natsort import natsorted

from ..atomic import WriteError, new_folder
from .counts import group_counts
from .doubts import ranked
from .groups import group_rows, image_rows
from .ledger import Ledger
from .outcome import Outcome
from .receipts import Receipt
from .tables import COUNTS, DOUBTS, IMAGE_TABLES, Row, Tables, legend_rows, write_csv

if TYPE_CHECKING:
    from ..project.state import Label

LEGEND, GROUP_COUNTS, REPORT = "labels.csv", "group_counts.csv", "report.html"
IMAGES, GROUPS = "images.csv", "groups.csv"
SUMMARIES = (LEGEND, *IMAGE_TABLES, IMAGES, GROUPS, GROUP_COUNTS, REPORT)

Writer = Callable[[Path], object]


def write_tables(ledger: Ledger, labels: Iterable[Label], outcome: Outcome) -> dict[str, list[Row]]:
    """Tabulate all that this model has written into the folder, in earlier runs too.

    A table that has no rows any more is removed, and so is another model's report.
    """
    tables = {LEGEND: legend_rows(labels)}
    tables |= {name: [] for name in IMAGE_TABLES}
    for receipt in natsorted(ledger.receipts.values(), lambda each: each.source):
        exists = any((ledger.folder / name).exists() for name in receipt.files)
        # A project of categories alone writes rows, and no files.
        if receipt.maker == ledger.maker and (exists or not receipt.files):
            for name in receipt.tables.keys() & IMAGE_TABLES:
                tables[name] += [row | {"output": receipt.stem} for row in receipt.tables[name]]
    tables[GROUP_COUNTS] = group_counts(tables[COUNTS])
    tables |= {DOUBTS: ranked(tables[DOUBTS])} | group_tables(tables)
    for name, rows in tables.items():
        update_summary(ledger, name, partial(write_csv, table=rows) if rows else None, outcome)
    if (report := ledger.receipts.get(REPORT)) and report.maker != ledger.maker:
        update_summary(ledger, REPORT, None, outcome)
    return tables


def group_tables(tables: Tables) -> dict[str, list[Row]]:
    """Return the tables of images and of groups, which are made of the others."""
    return {IMAGES: (images := image_rows(tables)), GROUPS: group_rows(images)}


def update_summary(ledger: Ledger, name: str, write: Writer | None, outcome: Outcome) -> None:
    """Write a file such as "areas.csv", or without a writer remove it. It may fail alone."""
    try:
        if write:
            outcome.summaries += _publish(ledger, name, write)
        else:
            ledger.remove(name)
    except WriteError as error:
        outcome.failed[name] = str(error)


def save_summaries(
    folder: str | PathLike, writers: Mapping[str, Writer], maker: str, *, overwrite: bool = False
) -> list[Path]:
    """Add files such as "scores.csv" to an output folder, under the same rules as `export`."""
    with Ledger.open(Path(folder), maker, ()) as ledger:
        if not overwrite:
            ledger.check_maker(writers)
        return [path for name, write in writers.items() for path in _publish(ledger, name, write)]


def _publish(ledger: Ledger, name: str, write: Writer) -> list[Path]:
    stem, ending = name.split(".")
    folder = new_folder(ledger.scratch)
    write(folder / ending)
    ledger.name_sources({name: (stem, stem)})
    return ledger.publish(Receipt(name, ledger.maker), folder)
