"""The user's own Labels, Shapes and Points layers, as examples."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes
from numpy.typing import NDArray

from ... import exchange
from ...images import Image
from ...project.project import Project
from ..session import Session
from .display import display_order
from .label_style import label_of
from .managed import RANK

if TYPE_CHECKING:
    from ...exchange import Imported

Importer = Callable[[Project], "Imported"]

NAME_COLUMNS = ("name", "label", "class", "classification", "category")
"""The features that may name a layer's labels, in order of preference."""


def user_layers(session: Session) -> list[Layer]:
    """List those that could be examples, from the top."""
    layers = reversed(session.viewer.layers)
    return [n for n in layers if isinstance(n, Labels | Shapes | Points) and RANK not in n.metadata]


def in_pixels(layer: Shapes | Points, session: Session) -> list[NDArray]:
    """Return each shape or point where it is seen on the image, as rows of (planes..., y, x).

    A layer with fewer axes than the image lies on the plane in view.
    """
    placement, here = session.placement, session.viewer.dims.point
    assert placement

    def to_pixel(position: NDArray) -> NDArray:
        return placement.to_pixel((*here[: -layer.ndim], *layer.data_to_world(position)))

    origin = to_pixel(np.zeros(layer.ndim))
    matrix = np.array([to_pixel(unit) - origin for unit in np.eye(layer.ndim)])
    # Rounded, lest an edge that was drawn through pixel centres be moved to either side of them.
    return [(np.atleast_2d(each) @ matrix + origin).round(6) for each in layer.data]


def name_column(features: Any) -> list[Any] | None:
    columns = {str(column).lower(): column for column in features.columns}
    return next((list(features[columns[n]]) for n in NAME_COLUMNS if n in columns), None)


def value_names(features: Any) -> dict[int, str]:
    """Return the names that a Labels layer's features give its values."""
    names = name_column(features) or []
    values = features["index"] if "index" in features else range(len(names))
    pairs = zip(values, names, strict=False)
    return {int(value): name for value, name in pairs if value > 0 and isinstance(name, str)}


def importer(layer: Layer, session: Session, image: Image) -> Importer:
    """Copy what a layer holds now, and return the import of it, which may run on any thread.

    Shapes and points that name no label are examples of the one being taught.
    """
    if isinstance(layer, Labels):
        data = layer.data[0] if layer.multiscale else layer.data
        data = data.copy() if isinstance(data, np.ndarray) else data
        options: Mapping[str, Any] = {
            "labels": data,
            "names": value_names(layer.features),
            "plane": session.plane if layer.ndim == 2 else None,
        }
        return partial(exchange.import_label_array, image=image.name, **options)
    order = np.argsort(display_order(image))
    return partial(
        exchange.import_shapes,
        image=image.name,
        shapes=[each[:, order] for each in in_pixels(layer, session)],
        kinds=list(layer.shape_type) if isinstance(layer, Shapes) else "point",
        labels=name_column(layer.features) or label_of(session.state, session.value).name,
    )
