"""Projects whose labels are fixed by the test, so that the right answers are known exactly."""

import numpy as np

from napari_texture_annotate import Project

SKY, GRASS, ROAD = 1, 2, 300
NAMES = {"sky": SKY, "grass": GRASS, "wet road": ROAD}


def bands(*parts, side=100):
    """Return labels in bands from top to bottom, each given as (value, rows)."""
    values, rows = zip(*parts, strict=True)
    return np.repeat(np.uint16(values), rows)[:, None].repeat(side, axis=1)


def painted(labels, names=NAMES):
    project = Project()
    for name, value in names.items():
        project.add_label(name, value)
    for name, array in labels.items():
        project.add_image(np.zeros(array.shape, np.uint8), name=name)
        project.finish(name, array)
    return project
