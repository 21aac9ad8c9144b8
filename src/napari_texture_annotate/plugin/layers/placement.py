"""The one place where an image's pixels meet napari's world coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.transforms import Affine
from numpy.typing import NDArray

from ...images.pixel_set import Window

FILL = 0.97
"""How much of the canvas a whole plane takes."""
_CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])


@dataclass(frozen=True, eq=False)
class Placement:
    """Where an image lies: a snapshot of the transform of the layer that shows it."""

    shape: tuple[int, ...]
    """The layer's shape, less colour."""
    scale: NDArray
    translate: NDArray
    rotate: NDArray
    shear: NDArray
    """An upper triangular matrix."""
    affine: NDArray
    units: tuple[Any, ...]

    @classmethod
    def of(cls, layer: Layer) -> Placement:
        shear = np.asarray(layer.shear)
        if shear.ndim == 1:
            shear, values = np.eye(layer.ndim), shear
            shear[np.triu_indices(layer.ndim, 1)] = values
        return cls(
            tuple(layer.data.shape[: layer.ndim]),
            np.array(layer.scale),
            np.array(layer.translate),
            np.array(layer.rotate),
            shear,
            np.array(layer.affine.affine_matrix),
            tuple(layer.units),
        )

    @property
    def flat(self) -> Placement:
        """The placement of a 2D layer, which napari shows over every plane."""
        return Placement(
            self.shape[-2:],
            self.scale[-2:],
            self.translate[-2:],
            self.rotate[-2:, -2:],
            self.shear[-2:, -2:],
            self.affine[-3:, -3:],
            self.units[-2:],
        )

    def transform(
        self, origin: tuple[int, int] = (0, 0), step: float | tuple[float, float] = 1
    ) -> dict[str, Any]:
        """Return the keywords that lay a layer over the image.

        Its first element starts at pixel `origin`, and each is `step` pixels wide.
        """
        steps, centre = np.ones(len(self.shape)), np.zeros(len(self.shape))
        steps[-2:] = step
        centre[-2:] = origin + (steps[-2:] - 1) / 2
        return {
            "scale": self.scale * steps,
            "translate": self.translate + self.rotate @ self.shear @ (self.scale * centre),
            "rotate": self.rotate,
            "shear": self.shear,
            "affine": self.affine,
            "units": self.units,
        }

    def to_world(self, pixel: Sequence[float]) -> NDArray:
        """Map a position in the layer's data, with all its axes, to the world."""
        return self._to_world(np.asarray(pixel, float))

    def to_pixel(self, world: Sequence[float]) -> NDArray:
        """Map a position in the world to the layer's data."""
        return self._to_world.inverse(np.asarray(world, float)[-len(self.shape) :])

    def plane_at(self, world: Sequence[float]) -> int:
        """Return the flat index of the plane nearest to a position in the world."""
        if len(self.shape) == 2:
            return 0
        index = np.round(self.to_pixel(world)[:-2]).astype(int)
        return int(np.ravel_multi_index(tuple(index), self.shape[:-2], mode="clip"))

    def in_view(self, viewer: ViewerModel) -> tuple[Window, float]:
        """Return the pixels that the canvas shows, and how many of them span a screen pixel."""
        flat, camera = self.flat, viewer.scene.camera
        reach = np.divide(viewer.canvas.size, 2 * camera.zoom)
        corners = flat._to_world.inverse(camera.center[-2:] + (2 * _CORNERS - 1) * reach)
        starts = np.clip(np.floor(corners.min(axis=0)), 0, np.subtract(flat.shape, 1))
        stops = np.clip(np.ceil(corners.max(axis=0)) + 1, starts + 1, flat.shape)
        rows, columns = (slice(int(a), int(b)) for a, b in zip(starts, stops, strict=True))
        return (rows, columns), 1 / (camera.zoom * self.pixel_width)

    def fit(self, viewer: ViewerModel) -> None:
        """Bring the whole plane into view, whatever other layers there are."""
        flat, camera = self.flat, viewer.scene.camera
        corners = flat._to_world(_CORNERS * flat.shape - 0.5)
        camera.center = tuple(corners.mean(axis=0))
        camera.zoom = FILL * min(viewer.canvas.size / np.ptp(corners, axis=0))

    @property
    def pixel_width(self) -> float:
        """The side of a pixel in the world, averaged over Y and X."""
        return float(np.sqrt(abs(np.linalg.det(self.flat._to_world.linear_matrix))))

    @property
    def _to_world(self) -> Affine:
        linear = self.rotate @ self.shear @ np.diag(self.scale)
        own = Affine(linear_matrix=linear, translate=self.translate)
        return Affine(affine_matrix=self.affine @ own.affine_matrix)
