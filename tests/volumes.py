"""Made volumes with known truth, and a project on them."""

import numpy as np
from scipy import ndimage

from napari_texture_annotate import Project


def noise(shape, sigma, seed):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return smooth / smooth.std()


def as_bytes(values):
    return (128 + 30 * values).clip(0, 255).astype(np.uint8)


def columns_and_flakes(shape=(40, 128, 128), seed=0):
    """Two textures that no single plane tells apart. Returns the volume and its labels."""
    truth = np.broadcast_to(1 + (np.arange(shape[2]) >= shape[2] // 2), shape)
    columns, flakes = noise(shape, (4, 1.2, 1.2), seed), noise(shape, (0.5, 1.2, 1.2), seed + 1)
    return as_bytes(np.where(truth == 1, columns, flakes)), truth


def balls(shape=(32, 128, 128), voxel=(1.5, 0.5, 0.5), radius=6.0, seed=0):
    """Bright, blurred and noisy balls, two of which the middle XZ slice cuts."""
    axes = np.ix_(*((np.arange(n) + 0.5) * side for n, side in zip(shape, voxel, strict=True)))
    places = [
        (0.3, 0.5, 0.25),
        (0.65, 0.52, 0.7),
        (0.5, 0.2, 0.4),
        (0.3, 0.8, 0.7),
        (0.75, 0.8, 0.2),
    ]
    inside = np.zeros(shape, bool)
    for centre in np.multiply(places, np.multiply(shape, voxel)):
        inside |= sum((axis - at) ** 2 for axis, at in zip(axes, centre, strict=True)) <= radius**2
    blurred = ndimage.gaussian_filter(inside * 2.0 - 1, 0.5 / np.array(voxel))
    return as_bytes(blurred + 0.6 * noise(shape, 0, seed)), 1 + inside


def two_grains(side=64, seed=0):
    """An isotropic volume of a fine and a coarse grain, which are equally bright."""
    shape = (side,) * 3
    truth = np.uint8(1 + (noise(shape, min(side / 5, 20), seed) > 0))
    grains = noise(shape, 0.7, seed + 1), noise(shape, 2, seed + 2)
    return as_bytes(np.where(truth == 1, *grains)), truth


def taught(volume, truth, marked, axes="ZYX", **reading):
    """Return a project that has the truth of the `marked` index as its examples."""
    project, where = Project(), np.zeros(truth.shape, bool)
    where[marked] = True
    project.add_image(volume, name="v", axes=axes, **reading)
    for value in np.unique(truth).tolist():
        project.add_label(str(value), value)
        project.add_example("v", str(value), mask=where & (truth == value))
    return project


def labels_of(project, name="v"):
    return np.asarray(project.propagate().labels(name))
