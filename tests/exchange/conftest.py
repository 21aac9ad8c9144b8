import pytest
from yards import save_yard, yard, yard_project

from napari_texture_annotate.images import open_image


@pytest.fixture
def project():
    return yard_project(open_image(yard(), pixel_size=0.5))


@pytest.fixture
def model(project):
    return project.propagate().model


@pytest.fixture
def inputs(tmp_path):
    for seed, name in enumerate("abc", 1):
        save_yard(tmp_path / "in" / f"{name}.tif", seed)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
