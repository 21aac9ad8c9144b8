"""Volumes of balls, in voxels that are three times as deep as they are wide."""

import numpy as np
from scipy import ndimage

from napari_texture_annotate import Project

VOXEL = (1.5, 0.5, 0.5)
SHAPE = (28, 96, 128)
BALLS = [
    ((9, 12, 12), 6),
    ((9, 12, 23), 6),  # touches the first in its planes
    ((10.2, 34, 14), 6),
    ((21.2, 34, 14), 6),  # touches the third along Z
    ((30, 14, 44), 7),
    ((12, 34, 46), 4.5),
    ((0, 12, 52), 6),  # half outside
]
"""Centres and radii in micrometres."""


def ball(centre, radius, shape=SHAPE, voxel=VOXEL):
    mesh = np.indices(shape, sparse=True)
    return sum((at * side - c) ** 2 for at, side, c in zip(mesh, voxel, centre, strict=True)) <= (
        radius**2
    )


def numbered(balls=BALLS, shape=SHAPE):
    return np.max([n * ball(*each, shape) for n, each in enumerate(balls, 1)], axis=0)


def stained(mask, seed=0):
    noise = np.random.default_rng(seed).normal(0, 5, mask.shape)
    return np.uint8(40 + ndimage.gaussian_filter(150.0 * mask, (0, 0.7, 0.7)) + noise)


def painted(mask, **reading):
    """Return a project whose label is exactly `mask`, with a class of its objects."""
    project = Project()
    project.add_image(stained(mask), "v", **{"axes": "ZYX", "pixel_size": VOXEL} | reading)
    project.add_label("dye")
    project.finish("v", mask.astype(np.uint8))
    project.define_object("ball", label="dye")
    return project


def at(detections, point):
    (found,) = (each for each in detections if each.mask[point])
    return found


def overlaps(detections, truth):
    """Return each true object's best intersection over union."""
    masks = [each.mask for each in detections]
    wanted = (truth == number for number in np.unique(truth)[1:])
    return np.array([max((m & one).sum() / (m | one).sum() for m in masks) for one in wanted])
