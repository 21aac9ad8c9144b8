"""Examples from labels, points and shapes in memory, such as napari's layers hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ...images import open_image
from ...project.project import Project
from .examples import MAX_EXAMPLES, Imported, LabelRef, Skipped, add_annotations
from .label_files import LabelFile, label_annotations
from .shapes import POINT, PlacedShape, napari_shape, shape_annotations


def import_label_array(
    project: Project,
    image: str,
    labels: Any,
    *,
    names: Mapping[int, str] | None = None,
    plane: int | None = None,
) -> Imported:
    """Add each non-zero value of an array, or of a pyramid, as an example of its label.

    The array has the image's shape less channels, or that of the `plane` given. A value that
    `names` leaves out goes to the project's label of that value, or to a new one.
    """
    file = LabelFile(open_image(labels, name="The label array"))
    found = label_annotations(file, project.state.image(image), plane)
    known: Mapping[Any, str] = names or {}
    named = (
        each._replace(label=each.label._replace(name=known.get(each.label.value))) for each in found
    )
    return add_annotations(project, named, "The label array")


def import_points(
    project: Project,
    image: str,
    points: ArrayLike,
    labels: str | Sequence[object],
    *,
    plane: int | None = None,
) -> Imported:
    """Add the patch of each point, with one label for all or one for each.

    Points are image pixels along the image's axes, or (y, x) on the `plane` given.
    """
    rows = list(np.atleast_2d(points)) if np.size(points) else []
    return import_shapes(project, image, rows, POINT, labels, plane=plane)


def import_shapes(
    project: Project,
    image: str,
    shapes: Sequence[ArrayLike],
    kinds: str | Sequence[str],
    labels: str | Sequence[object],
    *,
    plane: int | None = None,
) -> Imported:
    """Add napari's shapes, given as a layer's `data` and `shape_type`, in image pixels."""
    source, count = project.state.image(image), len(shapes)
    if count > MAX_EXAMPLES:
        raise InputError(f"There are {count:,} points or shapes; the limit is {MAX_EXAMPLES:,}.")
    kinds = [kinds] * count if isinstance(kinds, str) else kinds
    labels = [labels] * count if isinstance(labels, str) else labels
    if not len(kinds) == len(labels) == count:
        raise InputError(f"{count} points or shapes need as many labels, not {len(labels)}.")
    placed: list[PlacedShape | Skipped] = []
    for number, (shape, kind, label) in enumerate(zip(shapes, kinds, labels, strict=True), 1):
        place = f"{kind} {number}"
        if _blank(label):
            placed.append(Skipped("without a label", place))
        else:
            placed.append(napari_shape(place, source, LabelRef.of(label), kind, shape, plane))
    return add_annotations(project, shape_annotations(project.state, placed), "The layer")


def _blank(label: object) -> bool:
    """Tell an empty name, or one of the ways in which a layer's features hold no value."""
    return not label.strip() if isinstance(label, str) else str(label) in ("None", "nan", "<NA>")
