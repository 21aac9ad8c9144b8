"""Scoring a result against the user's own ground truth."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd

from ..errors import InputError
from ..images import open_image
from ..parallel import Progress, parallel_map, silent
from ..project.overlaps import settle
from ..project.state import Example
from .object_scoring import ObjectScores, score_objects
from .reading.examples import Annotation, LabelRef, innermost_last, known_label
from .reading.files import annotation_files, file_annotations, is_geojson
from .reading.instances import Sources
from .reading.label_files import LabelFile, label_annotations, label_image_in, open_label_file
from .reading.matching import pair_files
from .scores import Scorecard
from .tables import UNLABELLED

if TYPE_CHECKING:
    from ..project.result import Result
    from ..project.state import Label, State

Counts = Counter[tuple[LabelRef | None, int]]
"""Pixels by the true label, None for the background, and the result's value."""


@dataclass(frozen=True, eq=False)
class Scores(Scorecard):
    confusion: pd.DataFrame
    """Pixels, with a row for each true label and a column for each of the result's."""
    numbered: Mapping[int, str] = field(default_factory=dict)
    """The labels that were matched by their value, since the truth gives no names."""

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
        return {
            "scores.csv": self.by_label.reset_index(),
            "confusion.csv": self.confusion.rename_axis("true \\ found").reset_index(),
        }

    @property
    def headline(self) -> str:
        return f"Mean IoU {self.mean_iou:.3f}"

    @property
    def sentence(self) -> str:
        """Say how values were matched, since labels that were added in another order score 0."""
        if len(self.numbered) < 2:
            return super().sentence
        pairs = [f"{value} for {name}" for value, name in sorted(self.numbered.items())]
        listed = ", ".join(pairs[:5]) + ", and so on" * (len(pairs) > 5)
        return f"{super().sentence} The truth has no names, so its values were taken: {listed}."


@overload
def score(
    result: Result,
    truth: Sources,
    *,
    background: bool = ...,
    objects: Literal[False],
    progress: Progress = ...,
) -> Scores: ...
@overload
def score(
    result: Result,
    truth: Sources,
    *,
    background: bool = ...,
    objects: bool | str | None = ...,
    progress: Progress = ...,
) -> Scores | ObjectScores: ...
def score(
    result: Result,
    truth: Sources,
    *,
    background: bool = False,
    objects: bool | str | None = None,
    progress: Progress = silent,
) -> Scores | ObjectScores:
    """Compare a result with true labels, over all the valid pixels of the images that have some.

    Parameters
    ----------
    truth
        Label images or GeoJSON files named after the images, or their folders; or an array or a
        file by image name. A true label is matched by its name if the file gives one, or else by
        value or colour.
    background
        Whether 0 in the truth means the project's background or, if it has none, "no label". By
        default it means "unknown" and is not scored, unless the file's legend names it.
    objects
        True or the name of a class if the truth has a number or a shape for each object, and the
        result's objects are to be scored. That is the default for a project without labels.
    """
    state = result.state
    if objects or (objects is None and not state.labels and result.objects.kinds):
        kind = objects if isinstance(objects, str) else None
        return score_objects(result.objects, truth, kind, progress)
    unmatched: list[Path]
    if isinstance(truth, Mapping):
        sources, unmatched = {name: [source] for name, source in truth.items()}, []
    else:
        paths = [truth] if isinstance(truth, str | PathLike) else truth
        files = dict.fromkeys(file for path in paths for file in annotation_files(Path(path)))
        sources, unmatched = pair_files(state.images, files, "labels")
    if not sources:
        raise InputError("No label image or GeoJSON is named after any of the project's images.")
    parts = parallel_map(
        lambda name: _count(result, name, sources[name], background),
        list(sources),
        progress,
        "Scoring",
    )
    counts: Counts = sum(parts, Counter())
    if not counts:
        raise InputError("The truth labels no valid pixel of the images.")
    true = _names({tag for tag, _ in counts if tag}, state.labels)
    found = {label.value: label.name for label in state.labels.values()} | {0: UNLABELLED}
    foreign = sorted(set(true.values()) - set(found.values()))
    names = pd.Index([*state.labels, *foreign, UNLABELLED]).unique()
    confusion = pd.DataFrame(0, names.rename("truth"), names)
    for (tag, value), pixels in counts.items():
        # The truth's 0 does not say which background it is, so each is right.
        zero = value if value in state.background else next(iter(state.background), 0)
        confusion.loc[true[tag] if tag else found[zero], found[value]] += pixels
    marked = {each.image for each in state.examples} | {name for name, _ in state.finished}
    taught = tuple(name for name in sources if name in marked)
    numbered = {
        tag.value: name
        for tag, name in true.items()
        if tag.value and not tag.name and name in state.labels
    }
    strays = tuple(map(str, unmatched))
    return Scores(confusion, numbered, images=tuple(sources), unmatched=strays, taught=taught)


def _count(result: Result, name: str, sources: list[Any], background: bool) -> Counts:
    labels, valid = result.labels(name, background=True), result.valid(name)
    counts: Counts = Counter()
    planes: set[int] = set()
    for source in sources:
        found, covered = _truth(result.state, name, source)
        planes.update(covered)
        for each in found:
            planes.add(each.plane)
            step = each.pixels.step
            rows, columns = (slice(axis.start, axis.stop, step) for axis in each.pixels.bounds)
            scored = each.pixels.mask & valid.plane(each.plane, (rows, columns))
            pixels = np.bincount(labels.plane(each.plane, (rows, columns))[scored]) * step**2
            counts.update({(each.label, int(v)): int(pixels[v]) for v in np.flatnonzero(pixels)})
    if background:
        rest: Counter[int] = sum((Counter(result.areas(name, at)) for at in planes), Counter())
        for (_, value), pixels_scored in counts.items():
            rest[value] -= pixels_scored
        counts.update({(None, value): count for value, count in (+rest).items()})
    return counts


def _truth(state: State, name: str, source: Any) -> tuple[Iterable[Annotation], Iterable[int]]:
    """Return annotations that do not overlap, and the planes that they speak for even if empty."""
    image = state.image(name)
    if not isinstance(source, str | PathLike):
        file = LabelFile(open_image(source, name="The truth"))
    elif is_geojson(path := Path(source)):
        found = file_annotations(state, path, image)
        return _uncovered(each for each in found if isinstance(each, Annotation)), ()
    else:
        file = open_label_file(label_image_in(path))
    whole = file.fitted(image).image.planes == image.planes
    return label_annotations(file, image), range(image.planes if whole else 0)


def _uncovered(found: Iterable[Annotation]) -> Iterator[Annotation]:
    """Settle overlaps as an import does."""
    shapes = innermost_last(found)
    # Each shape stands for a label of its own, so that no pixel is counted twice.
    examples = tuple(
        Example(shape.image, shape.plane, number, False, shape.pixels)
        for number, shape in enumerate(shapes, 1)
    )
    for piece in settle(examples, {}).examples:
        yield shapes[piece.value - 1]._replace(pixels=piece.pixels)


def _names(tags: set[LabelRef], labels: Mapping[str, Label]) -> dict[LabelRef, str]:
    """Name each true label as the project does, if it has that label."""
    foreground = [name for name, label in labels.items() if not label.background]
    if len(tags) == len(foreground) == 1 and not next(iter(tags)).name:
        return dict(zip(tags, foreground, strict=True))  # A plain mask, whatever its value.
    known = {tag: label.name for tag in tags if (label := known_label(labels, tag))}
    foreign = {t: t.name or t.colour or f"value {t.value}" for t in tags if t not in known}
    if foreign and not known:
        ours = (f"{name}: value {n.value}, {n.colour}" for name, n in labels.items())
        raise InputError(
            f"The truth's labels ({', '.join(sorted(foreign.values())[:5])}) match none of the "
            f"project's by name, value or colour ({'; '.join(islice(ours, 5))})."
        )
    return known | foreign
