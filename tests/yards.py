"""A tiny study for the tests of outputs: images with brick on the left and grass on the right."""

import numpy as np
import tifffile
from skimage import data

from napari_texture_annotate import Project

BRICK, GRASS = "Gefäß <b>x</b>", '=a,b/"c"'
VALUES = {BRICK: 7, GRASS: 300}


def yard(seed=0, height=128, width=192):
    rows, columns = slice(seed, seed + height), slice(seed, seed + width // 2)
    return np.hstack([data.brick()[rows, columns], data.grass()[rows, columns]])


def truth(height=128, width=192):
    return np.repeat(np.uint16([[7, 300]] * height), width // 2, axis=1)


def save_yard(path, seed=0, pixel_size=0.5):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "YX", "PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size}
    tifffile.imwrite(path, yard(seed), ome=True, metadata=metadata)
    return path


def teach(project, image, **where):
    for (label, value), x in zip(VALUES.items(), (40, 150), strict=True):
        project.add_label(label, value)
        for y in 30, 90:
            project.add_example(image, label, point=(y, x), **where)
    return project


def yard_project(*sources):
    project = Project()
    return teach(project, project.add_images(sources or [yard()])[0].name)
