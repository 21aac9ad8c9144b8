"""Points and shapes, placed on the planes and pixels of their images."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError
from ...features.resolution import patch_pixels
from ...images import Image
from ...images.pixel_set import PixelSet
from ...images.rasterising import MAX_ELEMENTS, rasterise
from ...project.state import Outline, State
from .examples import Annotation, LabelRef, Skipped

POINT = "point"
_MASK_BUDGET = 2**29
"""Mask elements for all shapes of one import: past it, the largest get a coarser step."""
_EDITABLE_VERTICES = 20_000
"""Up to this many vertices in all, shapes stay shapes. More would make napari slow to draw them."""


class PlacedShape(NamedTuple):
    place: str
    """Where it is written, for messages."""
    image: Image
    plane: int | None
    """None if it lies on no plane of the image."""
    label: LabelRef
    kind: str
    vertices: NDArray
    """(n, 2) as (y, x), with pixel centres at whole numbers."""
    holes: Sequence[NDArray] = ()
    negative: bool = False


def plane_at(image: Image, position: Mapping[str, float], place: str) -> int | None:
    """Return the flat plane for indices by "T" and "Z", or "plane"; None if there is no such."""
    lengths: dict[str, int] = dict(zip(image.plane_axes, image.plane_shape, strict=True))
    long = [axis for axis, length in lengths.items() if length > 1]
    given = {axis: round(at) for axis, at in position.items()}
    if "plane" in given:
        return given["plane"] if given["plane"] in range(image.planes) else None
    if len(long) == 1 and given and sum(map(bool, given.values())) <= 1:
        # Programs disagree on whether a plain stack runs along Z or T.
        given = {long[0]: sum(given.values())}
    if not set(long) <= set(given):
        raise InputError(
            f"Image {image.name!r} has {image.planes} planes along {image.plane_axes}, but "
            f"{place} does not say which one it means."
        )
    if any(at not in range(lengths.get(axis, 1)) for axis, at in given.items()):
        return None
    at = [given.get(axis, 0) for axis in lengths]
    return int(np.ravel_multi_index(at, image.plane_shape)) if at else 0


def napari_shape(
    place: str,
    image: Image,
    tag: LabelRef,
    kind: str,
    coordinates: ArrayLike,
    plane: int | None = None,
) -> PlacedShape:
    """Read napari's coordinates: along the image's axes, or (y, x) on `plane`."""
    points = np.atleast_2d(np.asarray(coordinates, float))
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise InputError(f"The coordinates of {place} are not all numbers.")
    long = "".join(a for a, n in zip(image.axes, image.shape, strict=True) if n > 1 or a in "YX")
    axes = next((axes for axes in (image.axes, long, "YX") if len(axes) == points.shape[1]), None)
    if axes is None:
        raise InputError(
            f"Image {image.name!r} has the axes {image.axes}, but {place} has "
            f"{points.shape[1]} coordinates."
        )
    position = {axis: points[0, at] for at, axis in enumerate(axes) if axis not in "YX"}
    if any(np.ptp(points[:, axes.index(axis)].round()) for axis in position):
        return PlacedShape(place, image, None, tag, kind, points[:, -2:])
    if plane is not None and not position:
        position = {"plane": plane}
    vertices = points[:, [axes.index("Y"), axes.index("X")]]
    return PlacedShape(place, image, plane_at(image, position, place), tag, kind, vertices)


def shape_annotations(
    state: State, placed: Sequence[PlacedShape | Skipped]
) -> Iterator[Annotation | Skipped]:
    shapes = [each for each in placed if isinstance(each, PlacedShape) and each.kind != POINT]
    editable = sum(len(shape.vertices) + 20 for shape in shapes) <= _EDITABLE_VERTICES
    boxes, elements = np.array([_box(shape) for shape in shapes]), MAX_ELEMENTS
    while np.minimum(boxes, elements).sum() > _MASK_BUDGET:
        elements //= 2
    for shape in placed:
        if isinstance(shape, Skipped):
            yield shape
        elif shape.plane is None:
            yield Skipped("on no plane of the image", shape.place)
        elif pixels := _pixels(state, shape, elements):
            outline = _outline(shape) if editable else None
            yield Annotation(
                shape.image.name, shape.plane, shape.label, pixels, shape.negative, outline
            )
        else:
            yield Skipped("outside the image", shape.place)


def _box(shape: PlacedShape) -> float:
    return np.ptp(shape.vertices.clip(0, (shape.image.height, shape.image.width)), axis=0).prod()


def _pixels(state: State, shape: PlacedShape, elements: int) -> PixelSet | None:
    image = shape.image
    if shape.kind != POINT:
        size = image.height, image.width
        return rasterise(shape.kind, shape.vertices, size, shape.holes, elements)
    y, x = (math.floor(at + 0.5) for at in shape.vertices[0])
    if not (0 <= y < image.height and 0 <= x < image.width):
        return None
    patch = patch_pixels(state, image, (y, x))
    return PixelSet(_full(patch.mask.shape), patch.origin, patch.step)


@lru_cache(16)
def _full(shape: tuple[int, int]) -> NDArray[np.bool_]:
    """One mask serves all patches of a size."""
    mask = np.ones(shape, bool)
    mask.flags.writeable = False
    return mask


def _outline(shape: PlacedShape) -> Outline | None:
    if shape.holes or shape.kind not in ("rectangle", "ellipse", "polygon"):
        return None
    return Outline(shape.kind, tuple(map(tuple, shape.vertices.tolist())))  # type: ignore[arg-type]
