"""The size and shape of a set of voxels."""

from __future__ import annotations

import functools
import math
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import spatial
from skimage import measure

from ...images import Image
from ..pixels import steps
from ..voxels import VoxelSet, voxel_size
from .shape import shape_of

SOLID_COLUMNS = ("volume_um3", "surface_um2", "thickness_um", "thickness_px", "sphericity")
_DIRECTIONS = np.array([each for each in product((-1, 0, 1), repeat=3) if each > (0, 0, 0)])


def solid_shape_of(voxels: VoxelSet | None, image: Image) -> dict[str, float]:
    """Return `SOLID_COLUMNS` and `SHAPE_COLUMNS`.

    Length, width and thickness are the axes of the equivalent ellipsoid. Area, perimeter,
    eccentricity and circularity are those of the widest cross-section.
    """
    unit = image.pixel_size[1] if image.pixel_size and image.z_spacing else math.nan
    if voxels is None:
        empty = dict.fromkeys(SOLID_COLUMNS, math.nan) | {"volume_um3": 0 * unit}
        return shape_of(None, image.pixel_size) | empty
    mask, sides = voxels.mask, np.multiply(voxel_size(image), steps(voxels))
    volume, surface = np.count_nonzero(mask) * float(sides.prod()), _surface(mask, sides)
    # A voxel is a box and no point, so an object of one plane is as thick as that plane.
    spreads = np.cov(np.argwhere(mask).T * sides[:, None], bias=True) + np.diag(sides**2) / 12
    axes = np.sqrt(20 * np.linalg.eigvalsh(spreads))[::-1].tolist()
    row = shape_of(voxels.section(voxels.widest), image.pixel_size) | {
        "pixels": voxels.area,
        "pieces": measure.label(mask, return_num=True)[1],
        "solidity": min(np.count_nonzero(mask) / _convex_voxels(mask), 1),
        "volume_um3": volume * unit**3,
        "surface_um2": surface * unit**2,
        "sphericity": min((36 * math.pi * volume**2) ** (1 / 3) / surface, 1),
    }
    for name, axis in zip(("length", "width", "thickness"), axes, strict=True):
        row |= {f"{name}_px": axis, f"{name}_um": axis * unit}
    return row


def _surface(mask: NDArray[np.bool_], sides: NDArray) -> float:
    """Crofton's formula in 13 directions. A mesh would follow the steps between thick planes."""
    padded = np.pad(mask, 1)
    entries = []
    for direction in _DIRECTIONS:
        moved = (slice(1 + d, 1 + d + n) for d, n in zip(direction, mask.shape, strict=True))
        entries.append(np.count_nonzero(mask & ~padded[*moved]))
    return float(4 * np.dot(entries, _line_areas(tuple(sides))))


@functools.lru_cache(16)
def _line_areas(sides: tuple[float, ...]) -> NDArray:
    """Return for each direction the area that one line stands for, times its share of them all."""
    vectors = _DIRECTIONS * sides
    lengths = np.linalg.norm(vectors, axis=1)
    units = vectors / lengths[:, None]
    cells = spatial.SphericalVoronoi(np.vstack([units, -units]), threshold=1e-12).calculate_areas()
    return cells[: len(units)] / (2 * math.pi) * math.prod(sides) / lengths


def _convex_voxels(mask: NDArray[np.bool_]) -> int:
    """Count the voxels whose centres lie in the convex hull of those of a mask."""
    zs, ys = np.nonzero(mask.any(axis=2))
    rows = mask[zs, ys]
    ends = rows.argmax(axis=1), mask.shape[2] - 1 - rows[:, ::-1].argmax(axis=1)
    points = np.vstack([np.column_stack([zs, ys, xs]) for xs in ends])
    # Each point is made a tiny body, so that a flat object has a hull too.
    hull = spatial.ConvexHull(
        (points[:, None] + 1e-3 * np.r_[np.eye(3), -np.eye(3)]).reshape(-1, 3)
    )
    normal_z, normal_y, normal_x, offset = hull.equations.T
    count, places = 0, np.arange(mask.shape[1])[:, None]
    for z in range(len(mask)):
        # Each row of voxels enters and leaves the hull once.
        limits = -(normal_z * z + normal_y * places + offset) / np.where(normal_x, normal_x, 1e-30)
        first = np.ceil(limits[:, normal_x < 0].max(axis=1))
        last = np.floor(limits[:, normal_x >= 0].min(axis=1))
        count += int((last - first + 1).clip(0).sum())
    return count
