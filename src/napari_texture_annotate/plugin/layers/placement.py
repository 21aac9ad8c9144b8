"""The one place where an image's pixels meet napari's world coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from napari.components import Dims, ViewerModel
from napari.layers import Layer
from numpy.typing import ArrayLike, NDArray

from ...images.pixel_set import Window

TRANSFORM = ("scale", "translate", "rotate", "shear", "affine", "units")
"""The attributes that place a layer, each of which has an event of the same name."""
FILL = 0.97
"""How much of the canvas a whole plane takes."""
VOLUME = 2**24
"""The 3D view shows at most so many elements of a result, and a larger one more coarsely."""
TEXTURE_3D = 2048
"""The longest side of a volume that graphics cards commonly take."""
_CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])


def transformed(matrix: NDArray, points: ArrayLike) -> NDArray:
    """Apply an (n + 1, n + 1) affine matrix to points of shape (..., n)."""
    return np.asarray(points, float) @ matrix[:-1, :-1].T + matrix[:-1, -1]


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a layer lies: a snapshot of its transform."""

    shape: tuple[int, ...]
    """The shape of an Image or Labels layer, less colour."""
    scale: NDArray
    translate: NDArray
    rotate: NDArray
    shear: NDArray
    """An upper triangular matrix."""
    affine: NDArray
    units: tuple[Any, ...]

    @classmethod
    def of(cls, layer: Layer, world_units: Sequence[Any] | None = None) -> Placement:
        """Take a layer's transform, in the world's units if there are any.

        napari draws a layer in those units, but its `data_to_world` and its brush ignore them.
        """
        shear = np.asarray(layer.shear)
        if shear.ndim == 1:
            shear, values = np.eye(layer.ndim), shear
            shear[np.triu_indices(layer.ndim, 1)] = values
        own = cls(
            tuple(getattr(layer.data, "shape", ())[: layer.ndim]),
            np.array(layer.scale),
            np.array(layer.translate),
            np.array(layer.rotate),
            shear,
            np.array(layer.affine.affine_matrix),
            tuple(layer.units),
        )
        return own._in_units(tuple(world_units[-layer.ndim :])) if world_units else own

    @property
    def ndim(self) -> int:
        return len(self.scale)

    @cached_property
    def matrix(self) -> NDArray:
        """The affine matrix from the layer's data to the world."""
        own = np.eye(self.ndim + 1)
        own[:-1, :-1], own[:-1, -1] = self.rotate @ self.shear * self.scale, self.translate
        return self.affine @ own

    @cached_property
    def flat(self) -> Placement:
        """The placement of a 2D layer, which napari shows over every plane."""
        return self._last_axes(2)

    @property
    def spacing(self) -> NDArray:
        """The length in the world of one step along each axis."""
        return np.linalg.norm(self.matrix[:-1, :-1], axis=0)

    @property
    def pixel_width(self) -> float:
        """The side of a pixel in the world, averaged over Y and X."""
        return float(np.sqrt(abs(np.linalg.det(self.flat.matrix))))

    def transform(
        self, origin: Sequence[int] = (0, 0), step: float | Sequence[float] = 1
    ) -> dict[str, Any]:
        """Return the keywords that lay a layer over the image.

        Its first element starts at `origin` along the last axes, and each is `step` pixels wide:
        along Y and X, or along as many of the last axes as there are steps.
        """
        steps, start = np.ones(self.ndim), np.zeros(self.ndim)
        steps[-max(np.size(step), 2) :], start[-len(origin) :] = step, origin
        centre = start + (steps - 1) / 2
        return {
            "scale": self.scale * steps,
            "translate": self.translate + self.rotate @ self.shear @ (self.scale * centre),
            "rotate": self.rotate,
            "shear": self.shear,
            "affine": self.affine,
            "units": self.units,
        }

    def from_layer(self, layer: Layer, viewer: ViewerModel) -> NDArray:
        """Return the affine matrix that carries any layer's data to the pixels where it is seen.

        It has the axes of whichever has more. Along an axis that the other lacks, that one lies
        at index 0, and in the plane that the sliders show.
        """
        other = Placement.of(layer, viewer.layers.units)
        shared, deeper = min(self.ndim, other.ndim), max(self, other, key=lambda each: each.ndim)
        extra, matrix = deeper.ndim - shared, np.eye(deeper.ndim + 1)
        mine, theirs = self._last_axes(shared), other._last_axes(shared)
        if not theirs._is_bare_mask_of(mine):
            matrix[extra:, extra:] = np.linalg.solve(mine.matrix, theirs.matrix)
        if extra:
            in_view = deeper.to_pixel(viewer.dims.point)[:extra].round()
            matrix[:extra, -1] = in_view if deeper is self else -in_view
        return matrix

    def to_world(self, pixel: Sequence[Any] | NDArray) -> NDArray:
        """Map a position in the layer's data, with all its axes, to the world."""
        return transformed(self.matrix, pixel)

    def to_pixel(self, world: Sequence[float]) -> NDArray:
        """Map a position in the world to the layer's data."""
        return transformed(np.linalg.inv(self.matrix), world[-self.ndim :])

    def index_at(self, world: Sequence[float]) -> list[int]:
        """Return the element that is nearest to a position in the world."""
        nearest = self.to_pixel(world).round().clip(0, np.subtract(self.shape, 1))
        return nearest.astype(int).tolist()

    def plane_at(self, world: Sequence[float]) -> int:
        """Return the flat index of the plane nearest to a position in the world."""
        return int(np.ravel_multi_index((0, *self.index_at(world)[:-2]), (1, *self.shape[:-2])))

    def order(self, dims: Dims) -> list[int]:
        """Return the layer's axes in the viewer's order, which ends in those on screen."""
        axes = (axis - dims.ndim + self.ndim for axis in dims.order)
        return [axis for axis in axes if axis >= 0]

    def displayed(self, dims: Dims) -> list[int]:
        """Return the layer's axes that are on screen, in the order of the camera's."""
        return self.order(dims)[-dims.ndisplay :]

    def steps_in_view(self, dims: Dims) -> tuple[int, ...]:
        """Return for each axis how many pixels an element stands for: 1, but in a large 3D view.

        The finest axis is coarsened first, and Y and X go together.
        """
        steps, displayed = np.ones(self.ndim, int), self.displayed(dims)
        while dims.ndisplay == 3:
            lengths = -(-np.array(self.shape) // steps)
            too_long = [axis for axis in displayed if lengths[axis] > TEXTURE_3D]
            if not too_long and lengths[displayed].prod() <= VOLUME:
                break
            axes = too_long or sorted(axis for axis in displayed if lengths[axis] > 1)
            axis = axes[np.argmin((self.spacing * steps)[axes])]
            steps[axis if axis < self.ndim - 2 else slice(-2, None)] *= 2
        return tuple(steps.tolist())

    def in_view(self, viewer: ViewerModel) -> tuple[Window, float]:
        """Return the pixels that the canvas shows, and how many of them span a screen pixel."""
        flat, camera = self.flat, viewer.scene.camera
        reach = np.divide(viewer.canvas.size, 2 * camera.zoom)
        on_screen = camera.center[-2:] + (2 * _CORNERS - 1) * reach
        corners = transformed(np.linalg.inv(flat.matrix), on_screen[:, flat.displayed(viewer.dims)])
        starts = np.clip(np.floor(corners.min(axis=0)), 0, np.subtract(flat.shape, 1))
        stops = np.clip(np.ceil(corners.max(axis=0)) + 1, starts + 1, flat.shape)
        rows, columns = (slice(int(a), int(b)) for a, b in zip(starts, stops, strict=True))
        return (rows, columns), 1 / (camera.zoom * self.pixel_width)

    def fit(self, viewer: ViewerModel) -> None:
        """Bring the whole image into view, whatever other layers there are."""
        camera, axes = viewer.scene.camera, self.displayed(viewer.dims)
        corners = self.to_world(np.array([*np.ndindex((2,) * self.ndim)]) * self.shape - 0.5)
        camera.center = tuple(corners.mean(axis=0)[axes])
        camera.zoom = FILL * min(viewer.canvas.size / np.ptp(corners, axis=0)[axes[-2:]])

    def _is_bare_mask_of(self, image: Placement) -> bool:
        """Tell an array that was added with neither transform nor units to an image that has units.

        napari has no place for it there, and warns. With the image's shape, it means its pixels.
        """
        bare = np.array_equal(self.matrix, np.eye(self.ndim + 1))
        return bare and self.shape == image.shape and self.units != image.units

    def _last_axes(self, count: int) -> Placement:
        last = slice(-count, None)
        return Placement(
            self.shape[last],
            self.scale[last],
            self.translate[last],
            self.rotate[last, last],
            self.shear[last, last],
            self.affine[-count - 1 :, -count - 1 :],
            self.units[last],
        )

    def _in_units(self, units: tuple[Any, ...]) -> Placement:
        if units == self.units:
            return self
        factors = [(1 * old).m_as(new) for old, new in zip(self.units, units, strict=True)]
        # The factors go into the scale, where other plugins look for the size of a pixel.
        scaled = replace(
            self,
            scale=self.scale * factors,
            translate=self.translate * factors,
            affine=np.eye(self.ndim + 1),
            units=units,
        )
        rest = np.diag([*factors, 1]) @ self.matrix @ np.linalg.inv(scaled.matrix)
        return replace(scaled, affine=rest.round(12))
