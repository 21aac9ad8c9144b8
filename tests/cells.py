"""Pictures of made-up cells, whose every part is known."""

import numpy as np
from scipy import ndimage

from napari_texture_annotate import Project

SHAPE = (160, 240)
COLOURS = {"background": (225, 220, 205), "body": (205, 130, 150), "core": (70, 40, 130)}
GRID = [(40, 40), (40, 120), (40, 200), (120, 40), (120, 120), (120, 200)]


def disc(centre, radius, shape=SHAPE):
    y, x = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(y - centre[0], x - centre[1]) <= radius


def cell(centre, radius=22, offset=(0, 0), shape=SHAPE):
    """The masks of a body with a core, which lies `offset` from its middle."""
    core = disc(np.add(centre, offset), 0.45 * radius, shape)
    return {"body": disc(centre, radius, shape) & ~core, "core": core}


def picture(cells, seed=0, shape=SHAPE, colours=COLOURS):
    image = np.full((*shape, 3), colours["background"], float)
    for parts in cells:
        for name, mask in parts.items():
            image[mask] = colours[name]
    noise = np.random.default_rng(seed).normal(0, 5, image.shape)
    return (ndimage.gaussian_filter(image, (0.7, 0.7, 0)) + noise).clip(0, 255).astype(np.uint8)


def field(seed, centres=GRID, shape=SHAPE):
    """Cells of differing sizes, near the `centres`."""
    random = np.random.default_rng(seed)
    return [
        cell(at + random.uniform(-6, 6, 2), random.uniform(19, 25), random.uniform(-4, 4, 2), shape)
        for at in centres
    ]


def taught_project(convert=lambda image: image, reading=None, **options):
    """A project in which three of image "a"'s six cells are taught. Image "b" has six more."""
    project = Project()
    for seed, name in enumerate("ab"):
        project.add_image(convert(picture(field(seed), seed)), name=name, **(reading or {}))
    project.define_object("cell", ["body", "core"], **options)
    for parts in field(0)[:3]:
        project.add_object("a", "cell", parts)
    return project


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def best_ious(found, cells, part=None):
    """For each true cell, the overlap of the detection that fits it best."""
    masks = [each.parts[part] if part else each.mask for each in found]
    truths = [parts[part] if part else np.any(list(parts.values()), axis=0) for parts in cells]
    return [max((iou(mask, truth) for mask in masks), default=0) for truth in truths]
