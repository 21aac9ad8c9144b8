import dask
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


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    # Closing waits this long for a scheduler that is lost.
    patience = dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with patience, distributed.LocalCluster(n_workers=2, **options) as cluster:
        yield cluster
