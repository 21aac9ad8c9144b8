import numpy as np
import pytest

from napari_texture_annotate import Project


@pytest.fixture
def project():
    """Two images of 64 x 96, "a.png" and "试样 [1].tif"."""
    project = Project(patch_size=8)
    for name in "a.png", "试样 [1].tif":
        project.add_image(np.zeros((64, 96), np.uint8), name=name)
    return project


@pytest.fixture
def stack():
    """One image "s" with the axes TZYX and the shape (2, 3, 32, 40)."""
    project = Project(patch_size=8)
    project.add_image(np.zeros((2, 3, 32, 40), np.uint8), name="s", axes="TZYX")
    return project


@pytest.fixture
def painted():
    """A function that gives an image's positive examples as an array of label values."""

    def paint(project, name):
        image = project.images[name]
        planes = np.zeros((image.planes, image.height, image.width), int)
        for example in project.examples:
            if example.image == name and not example.negative:
                mask = example.pixels.sample(np.arange(image.height), np.arange(image.width))
                planes[example.plane][mask] = example.value
        return planes.reshape(image.shape)

    return paint
