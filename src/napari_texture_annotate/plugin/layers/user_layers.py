"""The user's own Labels, Shapes and Points layers, carried into the pixels of the image in view."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes
from numpy.typing import NDArray

from ... import exchange
from ...images import PlaneArray, open_image
from ...images.lazy import LazyArray
from ...project.project import Project
from ..session import Session
from .display import display_order
from .label_style import label_of
from .managed import rank_of
from .placement import transformed

if TYPE_CHECKING:
    from ...exchange import Imported

Importer = Callable[[Project], "Imported"]

NAME_COLUMNS = ("name", "label", "class", "classification", "category")
"""The features that may name a layer's labels, in order of preference."""
_SAMPLES_AT_ONCE = 2**22


def user_layers(session: Session) -> list[Layer]:
    """List those that could be examples, from the top."""
    layers = reversed(session.viewer.layers)
    return [n for n in layers if isinstance(n, Labels | Shapes | Points) and rank_of(n) is None]


def vertices_on_image(layer: Shapes | Points, session: Session) -> list[NDArray]:
    """Return each shape or point where it is seen on the image, as rows of (planes..., y, x)."""
    assert session.placement
    matrix, ndim = session.placement.from_layer(layer, session.viewer), session.placement.ndim
    # The layer lies at index 0 of the axes that it lacks.
    lacking = len(matrix) - 1 - layer.ndim
    padded = (np.pad(np.atleast_2d(each), [(0, 0), (lacking, 0)]) for each in layer.data)
    # Rounded, lest an edge that was drawn through pixel centres be moved to either side of them.
    return [transformed(matrix, each)[:, -ndim:].round(6) for each in padded]


def labels_on_image(layer: Labels, session: Session) -> PlaneArray:
    """Return the value that a layer shows on each pixel of the image, and 0 where it is not.

    The array is lazy, and any thread may read it, whatever is painted on the layer meanwhile.
    """
    image, placement = session.image, session.placement
    assert image
    assert placement
    to_layer = np.linalg.inv(placement.from_layer(layer, session.viewer)).round(12)
    data = layer.data[0] if layer.multiscale else layer.data
    data = data.copy() if isinstance(data, np.ndarray) else data
    leading = (1,) * (len(to_layer) - 1 - placement.ndim) + image.plane_shape

    def compute(plane: int, rows: slice, columns: slice) -> NDArray:
        offsets = to_layer[:-1, :-3] @ np.unravel_index(plane, leading) + to_layer[:-1, -1]
        ys, xs = (np.arange(part.start, part.stop, part.step) for part in (rows, columns))
        bands = np.array_split(ys, min(len(ys), len(ys) * len(xs) // _SAMPLES_AT_ONCE + 1))
        return np.vstack(
            [_nearest(data, to_layer[:-1, -3:-1], offsets, band, xs) for band in bands]
        )

    return PlaneArray(image, data.dtype, compute)


def _nearest(data: Any, slopes: NDArray, offsets: NDArray, ys: NDArray, xs: NDArray) -> NDArray:
    """Sample `data` at `slopes @ (y, x) + offsets` on a grid, reading no more of it than that."""
    shape = (1,) * (len(offsets) - data.ndim) + tuple(data.shape)
    indices = []
    for (along_y, along_x), offset in zip(slopes, offsets, strict=True):
        # An index that depends on Y or X alone stays one column or one row.
        at = (along_y * ys[:, None] if along_y else 0) + (along_x * xs if along_x else 0) + offset
        indices.append(np.floor(np.atleast_2d(at) + 0.5).astype(np.intp))
    inside = reduce(
        np.logical_and, ((at >= 0) & (at < n) for at, n in zip(indices, shape, strict=True))
    )
    values = np.zeros((len(ys), len(xs)), data.dtype)
    if inside.any():
        box, within = [], []
        for at, length in zip(indices[-data.ndim :], data.shape, strict=True):
            at = at.clip(0, length - 1)
            start, step = int(at.min()), int(np.gcd.reduce(at - at.min(), axis=None)) or 1
            box.append(slice(start, int(at.max()) + 1, step))
            within.append((at - start) // step)
        np.copyto(values, np.asarray(data[tuple(box)])[tuple(within)], where=inside)
    return values


def name_column(features: Any) -> list[Any] | None:
    columns = {str(column).lower(): column for column in features.columns}
    return next((list(features[columns[n]]) for n in NAME_COLUMNS if n in columns), None)


def value_names(features: Any) -> dict[int, str]:
    """Return the names that a Labels layer's features give its values."""
    names = name_column(features) or []
    values = features["index"] if "index" in features else range(len(names))
    pairs = zip(values, names, strict=False)
    return {int(value): name for value, name in pairs if value > 0 and isinstance(name, str)}


def importer(layer: Layer, session: Session) -> Importer:
    """Copy what a layer holds now, and return the import of it, which may run on any thread.

    Shapes and points that name no label are examples of the one being taught.
    """
    image = session.image
    assert image
    if not isinstance(layer, Labels):
        order = np.argsort(display_order(image))
        return partial(
            exchange.import_shapes,
            image=image.name,
            shapes=[each[:, order] for each in vertices_on_image(layer, session)],
            kinds=list(layer.shape_type) if isinstance(layer, Shapes) else "point",
            labels=name_column(layer.features) or label_of(session.state, session.value).name,
        )
    values, plane = labels_on_image(layer, session), session.plane if layer.ndim == 2 else None
    if plane is None:
        labels = open_image(values, axes=image.axes)
    else:
        labels = open_image(LazyArray(image.sizes[0], values.dtype, partial(values.plane, plane)))
    names = value_names(layer.features)
    return partial(
        exchange.import_label_array, image=image.name, labels=labels, names=names, plane=plane
    )
