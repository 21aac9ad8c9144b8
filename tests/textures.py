"""Small collections whose right labels are known by construction."""

import numpy as np
from skimage import data

from napari_texture_annotate import Project

NAMES = ("brick", "grass", "gravel")
SIDE = 160


def strip(offset=0):
    """The three textures side by side, and their label values."""
    rows = slice(offset, offset + SIDE)
    image = np.hstack([getattr(data, name)()[rows, :SIDE] for name in NAMES])
    return image, np.broadcast_to(np.arange(3 * SIDE) // SIDE + 1, image.shape)


def dab(project, image, label, y, x, **options):
    disc = np.hypot(*np.ogrid[-8:9, -8:9]) <= 8
    project.add_example(image, label, mask=disc, origin=(y - 8, x - 8), **options)


def taught(image=None, labels=NAMES, axes=None, **settings):
    """A project with three dabs of each label on image "a", and none on image "b"."""
    project = Project(**settings)
    project.add_image(strip()[0] if image is None else image, name="a", axes=axes)
    if image is None:
        project.add_image(strip(300)[0], name="b")
    for label in labels:
        project.add_label(label)
        for y, x in (30, 40), (80, 110), (130, 60):
            dab(project, "a", label, y, x + SIDE * NAMES.index(label))
    return project


def labels_of(project, name="a"):
    return np.asarray(project.propagate().labels(name))
