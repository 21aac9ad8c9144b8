"""Scoring a result against the user's own ground truth."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..images import open_image
from ..parallel import Progress, silent, spread
from .reading import LabelFile, match_label_files, open_label_file
from .reading.label_files import label_marks
from .tables import UNLABELLED

if TYPE_CHECKING:
    from ..project.result import Result
    from ..project.state import Label
    from .reading.marks import Tag

Counts = Counter[tuple[str, int]]
"""Pixels by the true label's name and the result's value."""


@dataclass(frozen=True, eq=False)
class Scores:
    confusion: pd.DataFrame
    """Pixels, with a row for each true label and a column for each of the result's."""
    images: tuple[str, ...]
    unmatched: tuple[str, ...] = ()
    """The truth files that are named after no image."""

    @property
    def by_label(self) -> pd.DataFrame:
        """IoU, precision and recall. Each is NaN where it would be 0 / 0."""
        names = self.confusion.index
        right = pd.Series(np.diag(self.confusion), names)
        true, found = self.confusion.sum(axis=1), self.confusion.sum(axis=0).rename_axis("truth")
        table = pd.DataFrame(
            {
                "iou": right / (true + found - right),
                "precision": right / found,
                "recall": right / true,
                "true_pixels": true,
            }
        )
        return table.iloc[:-1].rename_axis("label")

    @property
    def mean_iou(self) -> float:
        """The mean over the labels that the truth holds."""
        table = self.by_label
        return float(table["iou"][table["true_pixels"] > 0].mean())

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the name of its file."""
        return {
            "scores.csv": self.by_label.reset_index(),
            "confusion.csv": self.confusion.rename_axis("true \\ found").reset_index(),
        }

    @property
    def sentence(self) -> str:
        stray = self.unmatched and f" {len(self.unmatched):,} file(s) match no image."
        return f"Mean IoU {self.mean_iou:.3f} on {len(self.images):,} image(s).{stray or ''}"

    def __str__(self) -> str:
        tables = (
            table.to_string(index=False, na_rep="-", float_format="{:.3f}".format)
            for table in self.tables.values()
        )
        return "\n\n".join((*tables, self.sentence))


def score(
    result: Result,
    truth: Mapping[str, Any] | Iterable[str | PathLike],
    *,
    background: bool = False,
    progress: Progress = silent,
) -> Scores:
    """Compare a result with true labels, over all the valid pixels of the images that have some.

    Parameters
    ----------
    truth
        Label files named after the images, or their folders; or an array or a file by image name.
        A true label is matched by its name if the file gives one, or else by value or colour.
    background
        Whether 0 in the truth means "no label". By default it means "unknown", and is not scored.
    """
    state = result.state
    unmatched: list[Path]
    if isinstance(truth, Mapping):
        sources, unmatched = {name: [source] for name, source in truth.items()}, []
    else:
        sources, unmatched = match_label_files(state.images, truth)
    if not sources:
        raise InputError("No label image is named after any of the project's images.")
    parts = spread(
        lambda name: _count(result, name, sources[name], background),
        list(sources),
        progress,
        "Scoring",
    )
    counts: Counts = sum(parts, Counter())
    if not counts:
        raise InputError("The truth labels no valid pixel of the images.")
    found = {label.value: label.name for label in state.labels.values()} | {0: UNLABELLED}
    foreign = sorted({name for name, _ in counts} - set(found.values()))
    names = pd.Index([*state.labels, *foreign, UNLABELLED]).unique()
    confusion = pd.DataFrame(0, names.rename("truth"), names)
    for (name, value), pixels in counts.items():
        confusion.loc[name, found[value]] += pixels
    return Scores(confusion, tuple(sources), tuple(map(str, unmatched)))


def _count(result: Result, name: str, sources: list[Any], background: bool) -> Counts:
    image, labels, valid = result.state.image(name), result.labels(name), result.valid(name)
    counts: Counts = Counter()
    planes: set[int] = set()
    for source in sources:
        named = isinstance(source, str | PathLike)
        file = open_label_file(source) if named else LabelFile(open_image(source, name="The truth"))
        if file.fitted(image).image.planes == image.planes:
            planes.update(range(image.planes))
        for mark in label_marks(file, image):
            planes.add(mark.plane)
            step = mark.pixels.step
            rows, columns = (slice(axis.start, axis.stop, step) for axis in mark.pixels.bounds)
            scored = mark.pixels.mask & valid.plane(mark.plane, (rows, columns))
            pixels = np.bincount(labels.plane(mark.plane, (rows, columns))[scored]) * step**2
            true = _name_of(mark.tag, list(result.state.labels.values()))
            counts.update({(true, int(v)): int(pixels[v]) for v in np.flatnonzero(pixels)})
    if background:
        rest: Counter[int] = sum((Counter(result.areas(name, at)) for at in planes), Counter())
        for (_, value), pixels_scored in counts.items():
            rest[value] -= pixels_scored
        counts.update({(UNLABELLED, value): count for value, count in (+rest).items()})
    return counts


def _name_of(tag: Tag, labels: list[Label]) -> str:
    if tag.name:
        return tag.name
    same = (n for n in labels if (n.value == tag.value if tag.value else n.colour == tag.colour))
    return next((label.name for label in same), tag.colour or f"value {tag.value}")
